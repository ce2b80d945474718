package install

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
)

const replicaTimeout = 15 * time.Second

// ErrOldReplica is for a farnode of a release that does not say which token or config it uses.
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

// RefreshVolumes changes an annotation on each replica. That saves the minute or so after which a kubelet updates a pod's files by itself.
func RefreshVolumes(ctx context.Context, host *cluster.Host, d *appsv1.Deployment, annotation, value string) error {
	replicas, err := Replicas(ctx, host, d)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotation, value)
	for i := range replicas {
		if _, err := host.Pods().Patch(ctx, &replicas[i], types.MergePatchType, patch); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("annotating pod %s on the host: %w", cluster.Key(&replicas[i]), err)
		}
	}
	return nil
}

var errReplicaFailed = errors.New("a replica does not run")

// AwaitToken returns nil once every replica says that it uses the token. With no timeout it asks once, and a crash ends the wait.
func AwaitToken(ctx context.Context, host *cluster.Host, d *appsv1.Deployment, token string, timeout time.Duration) (last error) {
	// The requests keep the caller's context, so that the end of the wait does not hide the cause.
	_ = wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(context.Context) (bool, error) {
		last = checkToken(ctx, host, d, token)
		return last == nil || errors.Is(last, errReplicaFailed), nil
	})
	return cmp.Or(ctx.Err(), last)
}

func checkToken(ctx context.Context, host *cluster.Host, d *appsv1.Deployment, token string) error {
	pods, err := Replicas(ctx, host, d)
	if err != nil {
		return err
	}
	for i := range pods {
		if problem := podProblem(&pods[i]); problem != nil && problem.Outlook == Failed && pods[i].DeletionTimestamp == nil {
			return fmt.Errorf("%w: in pod %s, %s", errReplicaFailed, cluster.Key(&pods[i]), problem.Cause)
		}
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

// TokenDigestOf asks a replica which token it uses.
func TokenDigestOf(ctx context.Context, host *cluster.Host, pod *corev1.Pod) (string, error) {
	digest, err := ask(ctx, host, pod, cluster.TokenDigestPath)
	return string(digest), err
}

// StateOf asks a replica which config and kubeconfig it has.
func StateOf(ctx context.Context, host *cluster.Host, pod *corev1.Pod) (state cluster.ReplicaState, err error) {
	answer, err := ask(ctx, host, pod, cluster.ReplicaStatePath)
	if err == nil {
		err = json.Unmarshal(answer, &state)
	}
	return state, err
}

// ask takes a port-forward, as many hosts let their API server reach only a few ports of a pod.
func ask(ctx context.Context, host *cluster.Host, pod *corev1.Pod, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	conn, err := host.PortForward(ctx, cluster.Key(pod), int(metricsPortOf(&pod.Spec)))
	if err != nil {
		return nil, err
	}
	// This also ends a read that hangs.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	answer, err := get(ctx, conn, path)
	if err != nil {
		return nil, fmt.Errorf("asking pod %s on the host: %w", cluster.Key(pod), err)
	}
	return answer, nil
}

func get(ctx context.Context, conn io.ReadWriter, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return nil, err
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(response.Body)
	case http.StatusNotFound:
		return nil, ErrOldReplica
	default:
		return nil, fmt.Errorf("it answers %s", response.Status)
	}
}

func metricsPortOf(spec *corev1.PodSpec) int32 {
	ports := containerOf(spec).Ports
	if at := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == "metrics" }); at >= 0 {
		return ports[at].ContainerPort
	}
	return 0
}
