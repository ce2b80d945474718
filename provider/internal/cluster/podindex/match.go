package podindex

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// IsCopy reports whether a remote pod is the recorded copy of a host pod.
// A user may have written the record, so it only says where to look: the marks on the remote pod decide.
func IsCopy(owner marks.Owner, host *corev1.Pod, recorded marks.Copy, remote *corev1.Pod) bool {
	return remote.UID == recorded.UID && owner.MadeFor(remote, kinds.PodKind, marks.SourceOf(host), recorded.UID)
}

// IsShadow reports whether a host pod is the shadow of a remote pod whose owners lead to the copy of job.
// Since that goes by the remote's owners, a shadow that a user forged reaches nothing outside that user's namespace.
func IsShadow(host, remote *corev1.Pod, job metav1.Object) bool {
	belongsToJob := host.Namespace == job.GetNamespace() && metav1.IsControlledBy(host, job)
	return belongsToJob && host.Annotations[marks.RemoteUIDAnnotation] == string(remote.UID)
}

// RemotePods reads the remote's pods from its API server.
type RemotePods interface {
	Live(ctx context.Context, namespace, name string) (*corev1.Pod, error)
}

// Live returns the remote pod behind a host pod as the remote itself has it, or nil. It is for a caller that goes on
// to address the pod by name, since a name in a shared namespace can pass to another tenant's pod at any time.
func (x *Index) Live(ctx context.Context, pods RemotePods, owner marks.Owner, host *corev1.Pod) (*corev1.Pod, error) {
	// The record finds a copy that no cache has yet, as just after a start.
	want := marks.RecordOf(host).Copy
	if marks.IsShadow(host) {
		want = marks.Copy{}
		if pair, found := x.ByHost(cluster.Key(host), host.UID); found {
			want = marks.Copy{Namespace: pair.Remote.Namespace, Name: pair.Remote.Name, UID: pair.Remote.UID}
		}
	}
	if want.UID == "" {
		return nil, nil
	}
	live, err := pods.Live(ctx, want.Namespace, want.Name)
	if live == nil || live.UID != want.UID {
		return nil, err
	}
	if marks.IsShadow(host) || IsCopy(owner, host, want, live) {
		return live, nil
	}
	return nil, nil
}
