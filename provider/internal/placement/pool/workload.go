package pool

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Workload is a pod or a custom resource, as far as its place depends on it.
type Workload struct {
	marks.Source
	// Resource is as in rayjobs.ray.io. It is empty for a pod.
	Resource string
	Priority int32
	// Seen orders those that were created in the same second. It may be zero.
	Created, Seen time.Time

	// Demand is for all its pods, and Largest what one node must have.
	Demand, Largest Amounts
	// Suspended says that it takes no room yet. That is always so of a schedule, whose Demand is that of one run.
	Suspended bool
	// Specs hold its selectors and affinity.
	Specs       []*corev1.PodSpec
	Tolerations []corev1.Toleration
	// Declines are from its record, by member.
	Declines map[string]marks.Decline
}

// OfPod describes a pod.
func OfPod(pod *corev1.Pod) Workload {
	w := ofObject(pod)
	w.Priority, w.Demand = ptr.Deref(pod.Spec.Priority, 0), PodDemand(pod)
	w.Largest = w.Demand
	w.Specs, w.Tolerations = []*corev1.PodSpec{&pod.Spec}, pod.Spec.Tolerations
	return w
}

// OfJob describes a custom resource. classes are the host's.
func OfJob(d *kinds.Definition, job *unstructured.Unstructured, classes []*schedulingv1.PriorityClass) Workload {
	w := ofObject(job)
	w.Resource, w.Suspended = d.Resource.String(), translate.IsSuspended(job) || d.Scheduled
	w.Priority = priorityOf(translate.PriorityClasses(d, job.Object), classes)
	sets := translate.PodSets(d, job.Object)
	w.Demand, w.Largest = JobDemand(sets), largestPod(sets)
	w.Specs = placement.SelectorsOf(d, job)
	return w
}

func ofObject(object metav1.Object) Workload {
	return Workload{Source: marks.SourceOf(object), Created: object.GetCreationTimestamp().Time, Declines: marks.RecordOf(object).Declines}
}

// priorityOf returns the highest priority that a job names, or else the host's default.
func priorityOf(names []string, classes []*schedulingv1.PriorityClass) int32 {
	var named, defaults []int32
	for _, class := range classes {
		if slices.Contains(names, class.Name) {
			named = append(named, class.Value)
		}
		if class.GlobalDefault {
			defaults = append(defaults, class.Value)
		}
	}
	switch {
	case len(named) > 0:
		return slices.Max(named)
	case len(defaults) > 0:
		return slices.Min(defaults)
	default:
		return 0
	}
}

// IsJob reports whether it is a custom resource.
func (w Workload) IsJob() bool { return w.Resource != "" }

// NamesNode reports whether its selectors allow one virtual node only.
func (w Workload) NamesNode() bool {
	return slices.ContainsFunc(w.Specs, func(spec *corev1.PodSpec) bool { return translate.NodeLabels{}.Select(spec).Cluster != "" })
}

// Compare orders the workloads that wait: by priority, and then by age.
func Compare(a, b Workload) int {
	if order := cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), a.Seen.Compare(b.Seen)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

// MayBindLate reports whether a pool may run a pod before it is bound. That is safe only if no scheduler can put it on a real node.
func MayBindLate(pod *corev1.Pod) bool {
	isOpen := pod.Spec.NodeName == "" && placement.DaemonNode(pod) == "" && translate.NodeLabels{}.Select(&pod.Spec).Cluster == ""
	return isOpen && !marks.IsShadow(pod) && translate.SelectsOnlyVirtualNodes(&pod.Spec)
}
