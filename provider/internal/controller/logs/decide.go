package logs

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/logs/follow"
	"github.com/farnode/farnode/provider/internal/marks"
)

// facts are what decides how a pod's logs are read.
type facts struct {
	podindex.Pair
	// unpaired says that the index no longer has the pair, so its remote pod has gone or is going.
	unpaired bool
	// evicted says that its kubelet has announced its eviction.
	evicted bool
	// jobHasEnded says that the pod is a shadow whose job may be cleaned up at any time.
	jobHasEnded bool
}

func decide(c config.Logs, f facts) follow.Request {
	exports := c.Export.Endpoint != ""
	request := follow.Request{
		Host: f.Host, Remote: f.Remote, Keep: f.Host.DeletionTimestamp == nil || exports,
		Urgent: f.unpaired || f.evicted || f.Remote.DeletionTimestamp != nil || isDisrupted(f.Remote), Unwatched: f.unpaired,
	}
	switch {
	case c.FollowsFromStart() || request.Urgent:
		request.Mode = follow.Follow
	case f.jobHasEnded:
		// A clean-up with no grace period leaves no time to follow.
		request.Mode = follow.Once
	}
	return request
}

func isDisrupted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
}

// endIfGone is for a host pod that has had no pair in this term. Its remote pod may have gone while no farnode ran.
// A user may have written the marks that name that pod, so nothing of it is read.
func endIfGone(host *corev1.Pod) (request follow.Request, namesPod bool) {
	named := marks.RecordOf(host).Copy
	if marks.IsShadow(host) {
		named = marks.Copy{
			Namespace: host.Annotations[marks.RemoteNamespaceAnnotation], Name: host.Name, UID: types.UID(host.Annotations[marks.RemoteUIDAnnotation]),
		}
	}
	remote := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: named.Namespace, Name: named.Name, UID: named.UID}}
	return follow.Request{Host: host, Remote: remote, Mode: follow.IfGone, Keep: true}, named.UID != "" && named.Namespace != ""
}
