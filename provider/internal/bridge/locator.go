package bridge

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/server/kubelet"
)

// locator tells the kubelet API which remote pod lies behind a host pod.
type locator struct{ *bridge }

func (l locator) Locate(ctx context.Context, namespace, name string) (kubelet.Target, error) {
	t := l.term.Load()
	if t == nil {
		return kubelet.Target{}, apierrors.NewServiceUnavailable("this farnode is not the leader of node " + l.config.NodeName + "; try again")
	}
	if err := t.health.Problem(); err != nil {
		return kubelet.Target{}, apierrors.NewServiceUnavailable(err.Error())
	}
	host, err := l.hostPod(ctx, t, types.NamespacedName{Namespace: namespace, Name: name})
	if err != nil {
		return kubelet.Target{}, err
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

// hostPod reads the host itself if the cache lacks the pod or its record, as just after a start.
func (l locator) hostPod(ctx context.Context, t *term, key types.NamespacedName) (*corev1.Pod, error) {
	if pod := t.hostPods.Get(key); pod != nil && namesRemotePod(pod) {
		return pod, nil
	}
	pod, err := l.host.Pods().Live(ctx, key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	if pod == nil || pod.Spec.NodeName != l.config.NodeName {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), key.Name)
	}
	return pod, nil
}

func (l locator) Running() []kubelet.Pair {
	var pairs []kubelet.Pair
	for _, pair := range l.index.List() {
		if kinds.PodOutcome(pair.Host) == kinds.Unfinished {
			pairs = append(pairs, kubelet.Pair{Host: pair.Host, Remote: kubelet.Target{Namespace: pair.Remote.Namespace, Name: pair.Remote.Name}})
		}
	}
	return pairs
}
