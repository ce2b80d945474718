package hostquota

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// description is what one version of a job says.
type description struct {
	object   *unstructured.Unstructured
	workload pool.Workload
	// sets are its pods when it runs, and isStopped says that it is to have none.
	sets      []translate.PodSet
	isStopped bool
	// isScheduled says that sets are those of one run, and that it has no pods between its runs.
	isScheduled bool
	// groups are all the sorts of pod that it may have.
	groups []kinds.PodGroup
	// hasCopy says that it has been let in before, even if its copy is not on record yet. holder is the node that has claimed it, if any.
	hasCopy bool
	holder  string
	// saysItWaits says that some node has put fault.HostQuotaFull in its status.
	saysItWaits bool
}

// job is all that a plan knows of one.
type job struct {
	description
	*history
	pods    []held
	shadows []*corev1.Pod
	// running is what the pods of those take. The plan fills it in.
	running demand
	// awaited counts the shadows that a quota has just refused.
	awaited int
	// isAsked says that this node's lifecycle has asked for this generation, and isKept that its quota pods are this node's to write.
	isAsked, isKept bool
	// delay is how long this node leaves the writes to a member that comes before it.
	delay time.Duration
}

// history is what a term remembers of a job from one plan to the next.
type history struct {
	// letIn are the pods that it needs no turn for, since it has been charged for them. isAssumed says that it was only found running.
	letIn              []translate.PodSet
	isKnown, isAssumed bool
	waitingSince       time.Time
	// short is whether it lacks quota, and pending whether it has writes due.
	short, pending spell[bool]
	// outOfReach is whether it would lack quota even with no other job in the namespace.
	outOfReach  spell[bool]
	shadowCount spell[int]
	// overrun is whether a schedule's run lacks quota.
	overrun spell[bool]
	// swappedAt is when its quota pods last went to make room for larger ones.
	swappedAt time.Time
	// refusal is why the host refused a quota pod that seemed to fit. It holds until retryAt.
	refusal *fault.Fault
	retryAt time.Time
}

func (h *history) hasBeenLetInFor(sets []translate.PodSet) bool {
	return h.isKnown && pool.JobDemand(sets).Within(pool.JobDemand(h.letIn))
}

// spell is a value, and since when it has been the same.
type spell[T comparable] struct {
	value T
	since time.Time
}

func (s *spell[T]) set(value T, now time.Time) {
	if s.value != value || s.since.IsZero() {
		s.value, s.since = value, now
	}
}

// image returns one of the job's own, which a policy on registries is sure to allow. It is never pulled.
func (d description) image() string {
	for _, set := range d.sets {
		for _, c := range set.Spec.Containers {
			if c.Image != "" {
				return c.Image
			}
		}
	}
	return "none"
}
