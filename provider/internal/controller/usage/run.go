package usage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// statusUnknown is the reason of a container whose end nobody saw. Its finish time is when that was noticed.
const statusUnknown = "ContainerStatusUnknown"

// run is what a host pod says of the pod on the remote.
type run struct {
	// id is the remote pod's UID for a shadow, which can be deleted and made again.
	id              types.UID
	namespace, kind string
	requests        []request
	span
}

// request is an entry of pool.Amounts. A slice of them takes far less memory.
type request struct {
	resource corev1.ResourceName
	amount   int64
}

// span reaches from the start of a pod's first container to the end of its last.
type span struct {
	start, end time.Time
	// ended says that it runs no more. Without endIsKnown, it may have run beyond end.
	ended, endIsKnown bool
}

// runOf is false for a pod that has not started, or that another node runs.
func runOf(pod *corev1.Pod, node string, renames pool.Renames) (run, bool) {
	r := run{id: pod.UID, namespace: pod.Namespace, kind: kinds.PodKind, span: spanOf(pod)}
	if r.start.IsZero() || marks.IsAnothers(pod, node) {
		return run{}, false
	}
	if !marks.IsShadow(pod) {
		r.requests = countedOf(renames.Apply(pool.PodDemand(pod)))
		return r, true
	}
	// Without its status, a shadow that has ended still gives its size.
	job, original := metav1.GetControllerOfNoCopy(pod), placement.AsOnRemote(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	if job == nil || original == nil {
		return run{}, false
	}
	r.id, r.kind = cmp.Or(types.UID(pod.Annotations[marks.RemoteUIDAnnotation]), r.id), job.Kind
	r.requests = countedOf(pool.PodDemand(original))
	return r, true
}

func countedOf(demand pool.Amounts) (requests []request) {
	for name, amount := range demand {
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || isExtended(name) {
			requests = append(requests, request{name, amount})
		}
	}
	return requests
}

func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func spanOf(pod *corev1.Pod) span {
	s := span{ended: kinds.PodOutcome(pod) != kinds.Unfinished}
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	someEndIsUnknown, forgotItsStart := false, len(containers) == 0 && pod.Status.Phase == corev1.PodRunning
	for _, c := range containers {
		// A status holds only the last two attempts.
		forgotItsStart = forgotItsStart || c.RestartCount > 1
		for _, state := range []corev1.ContainerState{c.LastTerminationState, c.State} {
			started, finished := timesOf(state)
			// A runtime gives 1970 as the start of a container that failed to start.
			if started.Unix() <= 0 {
				continue
			}
			if s.start.IsZero() || started.Before(s.start) {
				s.start = started
			}
			s.end, someEndIsUnknown = latest(s.end, finished), someEndIsUnknown || finished.IsZero()
		}
	}
	if accepted := pod.Status.StartTime; forgotItsStart && accepted != nil {
		s.start = accepted.Time
	}
	s.endIsKnown = s.ended && !someEndIsUnknown && !s.end.IsZero()
	return s
}

// timesOf returns the zero time for what is not known.
func timesOf(state corev1.ContainerState) (started, finished time.Time) {
	switch end := state.Terminated; {
	case state.Running != nil:
		return state.Running.StartedAt.Time, time.Time{}
	case end == nil:
		return time.Time{}, time.Time{}
	case end.Reason == statusUnknown:
		return end.StartedAt.Time, time.Time{}
	default:
		return end.StartedAt.Time, end.FinishedAt.Time
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
