package networkpolicies

import (
	"maps"
	"slices"
	"sync"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// member is what decides which policies of its namespace a workload needs.
type member struct {
	// isJob says that an operator makes the pods. It can give them any label, so they need every policy.
	isJob  bool
	labels labels.Set
	// running is set for a job that may run on the remote, and whose operator connects to its pods. kind is then its definition.
	running *unstructured.Unstructured
	kind    *kinds.Definition
}

func jobMember(d *kinds.Definition, job *unstructured.Unstructured) member {
	needsOperator := len(d.OperatorConnectsTo) > 0 && marks.RecordOf(job).MayRun() && d.Outcome(job) == kinds.Unfinished
	if needsOperator {
		return member{isJob: true, running: job, kind: d}
	}
	return member{isJob: true}
}

// needs returns the test of whether a workload needs a policy's twin.
func needs(policy *networkingv1.NetworkPolicy) func(member) bool {
	selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	if err != nil || !translate.HasTwin(policy) {
		return func(member) bool { return false }
	}
	return func(m member) bool { return m.isJob || selector.Matches(m.labels) }
}

// work is the node's workloads, by where they are.
type work struct {
	mu      sync.Mutex
	members map[translate.Placement]map[types.UID]member
	places  map[types.UID]translate.Placement
}

func newWork() *work {
	return &work{members: map[translate.Placement]map[types.UID]member{}, places: map[types.UID]translate.Placement{}}
}

// set puts a workload in a placement, or with the zero Placement takes it out.
// It returns the placements whose members have changed, and whether one has come or gone.
func (w *work) set(uid types.UID, at translate.Placement, m member) (changed []translate.Placement, placementsChanged bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was, had := w.places[uid]
	if had && was != at {
		delete(w.places, uid)
		delete(w.members[was], uid)
		if placementsChanged = len(w.members[was]) == 0; placementsChanged {
			delete(w.members, was)
		}
		changed = append(changed, was)
	}
	if at == (translate.Placement{}) {
		return changed, placementsChanged
	}
	if w.members[at] == nil {
		w.members[at], placementsChanged = map[types.UID]member{}, true
	}
	last := w.members[at][uid]
	differs := last.kind != m.kind || !maps.Equal(last.labels, m.labels)
	if was != at || differs {
		changed = append(changed, at)
	}
	w.places[uid], w.members[at][uid] = at, m
	return changed, placementsChanged
}

func (w *work) placements() []translate.Placement {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.members))
}

func (w *work) in(at translate.Placement) []member {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.members[at]))
}
