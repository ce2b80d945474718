package inventory

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Waiter is a workload that has yet to start, with what its place depends on.
type Waiter struct {
	Workload
	// Place counts from 1. It is 0 for what is not in line, and if the user may not list all that is.
	Place int `json:"place,omitempty"`
	// Priority is nil for a job if the user may not list the host's PriorityClasses.
	Priority *int32              `json:"priority,omitempty"`
	Demand   corev1.ResourceList `json:"demand"`
	// Member is the one of a pool that has taken it, or the only one that it allows.
	Member string `json:"member,omitempty"`

	place pool.Workload
}

// priorities are the host's. known is false if they may not be read.
type priorities struct {
	classes []*schedulingv1.PriorityClass
	known   bool
}

func (w Workload) placed(classes []*schedulingv1.PriorityClass) pool.Workload {
	if w.Pod != nil {
		return pool.OfPod(w.Pod)
	}
	return pool.OfJob(w.Definition, w.Resource, classes)
}

// waitsForTurn reports whether it asks for room, and no node has set any aside for it.
func (w Workload) waitsForTurn() bool {
	isUntaken := w.State == translate.StateWaiting && !w.Taken && w.mayBeTaken()
	return w.isInLine || isUntaken
}

func (w Workload) mayBeTaken() bool {
	if w.Pod != nil {
		return w.Pod.DeletionTimestamp == nil && len(w.Pod.Spec.SchedulingGates) == 0
	}
	return w.Resource.GetDeletionTimestamp() == nil
}

// noteTakenInLine finds what waits for its turn although the node has it: a pod that came with the node's name, and a job that
// has been resumed.
func (w Work) noteTakenInLine() {
	for i := range w.Workloads {
		switch taken := &w.Workloads[i]; {
		case !taken.Unfinished():
		case taken.Pod != nil:
			lacksRoom := taken.Reason == string(fault.NoRoom) || taken.Reason == string(fault.QuotaFull)
			taken.isInLine = taken.Record.Node == "" && lacksRoom
		case taken.awaitsResume():
			taken.isInLine, taken.State = true, translate.StateWaiting
			taken.Cause = Cause{Reason: "Resuming", Message: "it has been resumed on the host, and not yet on the remote"}
		}
	}
}

// awaitsResume reports whether a claimed job has been resumed only on the host.
func (w Workload) awaitsResume() bool {
	if translate.IsSuspended(w.Resource) {
		return false
	}
	// Any other status is from before its claim, which gave it room.
	hasCopysStatus := w.Record.HasCopy() && translate.RanOn(w.Resource) == marks.Holder(w.Resource)
	isCopySuspended := hasCopysStatus && w.Definition.ShowsSuspended(w.Resource)
	return w.Record.NeedsRoom() || isCopySuspended
}

// Line returns those of the workloads that wait for their turn, in the order in which they get it. definitions are the kinds that can be in it.
func (i *Inventory) Line(ctx context.Context, workloads []Workload, definitions []*kinds.Definition) ([]Waiter, error) {
	line, err := i.inOrder(ctx, slices.DeleteFunc(slices.Clone(workloads), func(w Workload) bool { return !w.waitsForTurn() }))
	if !i.access.seesAll(definitions) {
		return line, err
	}
	for at := range line {
		line[at].Place = at + 1
	}
	return line, err
}

// inOrder also says why each waits.
func (i *Inventory) inOrder(ctx context.Context, workloads []Workload) ([]Waiter, error) {
	if len(workloads) == 0 {
		return []Waiter{}, nil
	}
	if err := i.Explain(ctx, workloads); err != nil {
		return nil, err
	}
	if i.priorities == nil {
		classes, err := List[*schedulingv1.PriorityClass](ctx, i.host.Core.SchedulingV1().PriorityClasses().List, "")
		if err != nil && !i.GoesWithout(prioritiesResource, err) {
			return nil, fmt.Errorf("listing priorityclasses on the host: %w", err)
		}
		i.priorities = &priorities{classes, err == nil}
	}
	return i.priorities.order(workloads), nil
}

func (p priorities) order(workloads []Workload) []Waiter {
	waiters := make([]Waiter, 0, len(workloads))
	for _, w := range workloads {
		place := w.placed(p.classes)
		waiter := Waiter{Workload: w, Demand: requestsOf(place.Demand), Member: w.Node, place: place}
		if p.known || !place.IsJob() {
			waiter.Priority = &place.Priority
		}
		waiters = append(waiters, waiter)
	}
	slices.SortFunc(waiters, func(a, b Waiter) int { return pool.Compare(a.place, b.place) })
	return waiters
}
