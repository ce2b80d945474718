package bridge

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	if err := t.node.Health.Problem(); err != nil {
		return kubelet.Target{}, apierrors.NewServiceUnavailable(err.Error())
	}
	host, err := l.hostPod(ctx, t, types.NamespacedName{Namespace: namespace, Name: name})
	if err != nil {
		return kubelet.Target{}, err
	}
	live, err := l.livePod(ctx, t, host)
	switch {
	case err != nil:
		return kubelet.Target{}, apierrors.NewServiceUnavailable(fmt.Sprintf("cannot find the pod on remote %q: %v", l.remote.Name, err))
	case live != nil:
		return kubelet.Target{Namespace: live.Namespace, Name: live.Name}, nil
	case kinds.PodOutcome(host) == kinds.Unfinished && !marks.IsShadow(host) && !marks.RecordOf(host).HasCopy():
		return kubelet.Target{}, apierrors.NewBadRequest(fmt.Sprintf("pod %q is waiting to start: %s", name, cmp.Or(host.Status.Message, "it is being forwarded")))
	default:
		return kubelet.Target{}, apierrors.NewBadRequest(fmt.Sprintf("remote %q has no pod for %q, and so none of its logs", l.remote.Name, name))
	}
}

// hostPod reads the host itself if the cache lacks the pod or its record, as just after a start.
func (l locator) hostPod(ctx context.Context, t *term, key types.NamespacedName) (*corev1.Pod, error) {
	if pod := t.node.Pods.Get(key); pod != nil && (marks.IsShadow(pod) || marks.RecordOf(pod).HasCopy()) {
		return pod, nil
	}
	pod, err := l.host.Pods().Live(ctx, key.Namespace, key.Name)
	if err == nil && (pod == nil || pod.Spec.NodeName != l.config.NodeName) {
		err = apierrors.NewNotFound(corev1.Resource("pods"), key.Name)
	}
	return pod, err
}

// livePod asks the remote, since a name in a shared namespace can pass to another tenant's pod at any time.
// The record only says where to look: the owner marks on the copy decide.
func (l locator) livePod(ctx context.Context, t *term, host *corev1.Pod) (*corev1.Pod, error) {
	want := marks.RecordOf(host).Copy
	if marks.IsShadow(host) {
		original := t.shadows.Original(host)
		if original == nil {
			return nil, nil
		}
		want = marks.Copy{Namespace: original.Namespace, Name: original.Name, UID: original.UID}
	}
	if want.UID == "" {
		return nil, nil
	}
	live, err := l.remote.Pods().Live(ctx, want.Namespace, want.Name)
	if live == nil || live.UID != want.UID {
		return nil, err
	}
	if source, ours := l.owner.Workload(live, kinds.PodKind); !marks.IsShadow(host) && (!ours || source != marks.SourceOf(host)) {
		return nil, nil
	}
	return live, nil
}

func (l locator) Running() []kubelet.Pair {
	t := l.term.Load()
	if t == nil || !t.node.Pods.State(metav1.NamespaceAll).Listed {
		return nil
	}
	var pairs []kubelet.Pair
	for _, host := range t.node.Pods.List() {
		remote := t.pods.CopyOf(host)
		if marks.IsShadow(host) {
			remote = t.shadows.Original(host)
		}
		if remote != nil && kinds.PodOutcome(host) == kinds.Unfinished {
			pairs = append(pairs, kubelet.Pair{Host: host, Remote: kubelet.Target{Namespace: remote.Namespace, Name: remote.Name}})
		}
	}
	return pairs
}
