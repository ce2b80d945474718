package install

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
)

const replicaTimeout = 15 * time.Second

// ErrOldReplica is for a farnode of a release that does not say which token it uses.
var ErrOldReplica = errors.New("it is too old to say which token it uses; upgrade the node first")

// HasStopped is also true once a pod's grace is over, as on a machine that has died.
func HasStopped(pod *corev1.Pod, now time.Time) bool {
	ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	overdue := pod.DeletionTimestamp != nil && !pod.DeletionTimestamp.After(now)
	return ended || overdue
}

// Replicas returns the pods of a node's Deployment that may have read the remote's kubeconfig, and may still use it.
func Replicas(ctx context.Context, host *cluster.Host, d *appsv1.Deployment) ([]corev1.Pod, error) {
	pods, err := Pods(ctx, host, d)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" || HasStopped(&pod, host.Now()) }), err
}

// AwaitToken returns nil once every replica says that it uses the token. With no timeout it asks once.
func AwaitToken(ctx context.Context, host *cluster.Host, d *appsv1.Deployment, token string, timeout time.Duration) (last error) {
	// The requests keep the caller's context, so that the end of the wait does not hide the cause.
	_ = wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(context.Context) (bool, error) {
		last = checkToken(ctx, host, d, token)
		return last == nil, nil
	})
	return cmp.Or(ctx.Err(), last)
}

func checkToken(ctx context.Context, host *cluster.Host, d *appsv1.Deployment, token string) error {
	pods, err := Replicas(ctx, host, d)
	if err != nil {
		return err
	}
	for i := range pods {
		digest, err := TokenDigestOf(ctx, host, &pods[i])
		if err != nil {
			return err
		}
		if digest != cluster.TokenDigest(token) {
			return fmt.Errorf("pod %s still uses another token", cluster.Key(&pods[i]))
		}
	}
	return nil
}

// TokenDigestOf asks a replica which token it uses. It takes a port-forward, as many hosts let their API server reach only a few ports of a pod.
func TokenDigestOf(ctx context.Context, host *cluster.Host, pod *corev1.Pod) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	conn, err := host.PortForward(ctx, cluster.Key(pod), metricsPortOf(pod))
	if err != nil {
		return "", err
	}
	// This also ends a read that hangs.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	digest, err := requestTokenDigest(ctx, conn)
	if err != nil {
		return "", fmt.Errorf("asking pod %s on the host: %w", cluster.Key(pod), err)
	}
	return digest, nil
}

func requestTokenDigest(ctx context.Context, conn io.ReadWriter) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+cluster.TokenDigestPath, nil)
	if err != nil {
		return "", err
	}
	if err := request.Write(conn); err != nil {
		return "", err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return "", ErrOldReplica
	}
	digest, err := io.ReadAll(response.Body)
	return string(digest), err
}

func metricsPortOf(pod *corev1.Pod) int {
	for _, c := range pod.Spec.Containers {
		if at := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == "metrics" }); at >= 0 {
			return int(c.Ports[at].ContainerPort)
		}
	}
	return 0
}
