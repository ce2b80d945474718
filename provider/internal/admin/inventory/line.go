package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Waiter is a workload that has yet to start, with what its place depends on.
type Waiter struct {
	Workload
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

// waitsForTurn reports whether no node has set room aside for it.
func (w Workload) waitsForTurn() bool {
	return w.isInLine || w.State == translate.StateWaiting && !w.Taken
}

func isLackOfRoom(reason string) bool {
	return reason == string(fault.NoRoom) || reason == string(fault.QuotaFull)
}

// noteTakenInLine finds what waits for room although the node has it: a pod that came with the node's name, and a job that
// has been resumed. The status of that job is its suspended copy's, so only its last warning tells.
func (w Work) noteTakenInLine(warnings func() ([]*corev1.Event, error)) error {
	var jobs []*Workload
	present := w.shadowsByJob()
	for i := range w.Workloads {
		switch taken := &w.Workloads[i]; {
		case !taken.Unfinished():
		case taken.Pod != nil:
			taken.isInLine = taken.Record.Node == "" && isLackOfRoom(taken.Reason)
		case taken.Record.HasCopy() && present[taken.UID] == nil && !translate.IsSuspended(taken.Resource):
			jobs = append(jobs, taken)
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	events, err := warnings()
	_, ofFarnode := newestOf(events)
	for _, job := range jobs {
		if last := ofFarnode[job.UID]; last != nil && isLackOfRoom(last.Reason) && isLatestNews(last, job.Resource) {
			job.isInLine, job.State, job.Reason, job.Message = true, translate.StateWaiting, last.Reason, last.Message
		}
	}
	return err
}

// isLatestNews reports whether a warning came after a job's claim, and after all that the remote has said of it. These times are whole seconds.
func isLatestNews(warning *corev1.Event, job *unstructured.Unstructured) bool {
	var claimed, mirrored time.Time
	for _, entry := range job.GetManagedFields() {
		switch {
		case entry.Time == nil:
		case strings.HasPrefix(entry.Manager, marks.ClaimManagerPrefix):
			claimed = entry.Time.Time
		case strings.HasPrefix(entry.Manager, marks.MirrorManager("")):
			mirrored = entry.Time.Time
		}
	}
	if mirrored.IsZero() {
		return warning.LastTimestamp.After(claimed)
	}
	return !mirrored.After(warning.LastTimestamp.Time)
}

// Line returns those of a node's workloads that wait for their turn, in the order in which they get it.
func (i *Inventory) Line(ctx context.Context, workloads []Workload) ([]Waiter, error) {
	return i.inOrder(ctx, slices.DeleteFunc(slices.Clone(workloads), func(w Workload) bool { return !w.waitsForTurn() }))
}

// inOrder also says why each waits.
func (i *Inventory) inOrder(ctx context.Context, workloads []Workload) ([]Waiter, error) {
	if len(workloads) == 0 {
		return []Waiter{}, nil
	}
	warnings, err := i.warningsIfAllowed(ctx)
	if err != nil {
		return nil, err
	}
	explain(workloads, warnings)
	if i.priorities == nil {
		classes, err := List[*schedulingv1.PriorityClass](ctx, i.host.Core.SchedulingV1().PriorityClasses().List, "")
		if err != nil && !apierrors.IsForbidden(err) {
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
		waiter := Waiter{Workload: w, Demand: requestsOf(place.Demand), Member: w.node, place: place}
		if p.known || !place.IsJob() {
			waiter.Priority = &place.Priority
		}
		waiters = append(waiters, waiter)
	}
	slices.SortFunc(waiters, func(a, b Waiter) int { return pool.Compare(a.place, b.place) })
	return waiters
}
