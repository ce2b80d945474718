package bridge

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/server/kubelet"
)

// locator tells the kubelet API which remote pod lies behind a host pod.
type locator struct{ *bridge }

// HostPod reads the host itself. A cache that is behind would take a new pod for an old one of the same name, and show that one's log.
func (l locator) HostPod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := l.host.Unthrottled.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && pod.Spec.NodeName != l.config.NodeName:
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), name)
	case err != nil:
		return nil, apierrors.NewServiceUnavailable("farnode cannot read the pod on the host: " + err.Error())
	default:
		return pod, nil
	}
}

func (l locator) Locate(ctx context.Context, host *corev1.Pod) (kubelet.Target, error) {
	t := l.term.Load()
	if t == nil {
		return kubelet.Target{}, apierrors.NewServiceUnavailable("this farnode is not the leader of node " + l.config.NodeName + "; try again")
	}
	if err := t.health.Problem(); err != nil {
		return kubelet.Target{}, apierrors.NewServiceUnavailable(err.Error())
	}
	live, err := l.index.Live(ctx, l.remote.Pods(), l.owner, host)
	switch {
	case err != nil:
		return kubelet.Target{}, apierrors.NewServiceUnavailable(fmt.Sprintf("cannot find the pod on remote %q: %v", l.remote.Name, err))
	case live != nil:
		return kubelet.Target{Namespace: live.Namespace, Name: live.Name}, nil
	default:
		return kubelet.Target{}, noRemotePod(host, l.remote.Name)
	}
}

// noRemotePod explains to the user why a host pod has no pod on the remote.
func noRemotePod(host *corev1.Pod, remote string) error {
	if kinds.PodOutcome(host) == kinds.Unfinished && !namesRemotePod(host) {
		why := cmp.Or(host.Status.Message, "it is being forwarded")
		return apierrors.NewBadRequest(fmt.Sprintf("pod %q is waiting to start: %s", host.Name, why))
	}
	return apierrors.NewBadRequest(fmt.Sprintf("remote %q has no pod for %q, and so none of its logs", remote, host.Name))
}

func namesRemotePod(host *corev1.Pod) bool {
	return marks.IsShadow(host) || marks.RecordOf(host).HasCopy()
}

func (l locator) Running() []kubelet.Pair {
	var pairs []kubelet.Pair
	for _, link := range l.index.List() {
		if !link.HostHasEnded {
			pairs = append(pairs, kubelet.Pair{Host: link.Host, Remote: kubelet.Target(link.Remote.Key)})
		}
	}
	return pairs
}
