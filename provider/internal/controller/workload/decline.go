package workload

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// This file is about a pool's workload that no member has claimed. What stands in one member's way is no fault
// of the workload's. That member says so on the record, and one member shows what all have said.

const (
	// quietTime is how long nothing is written on a new workload, since that would fail another member's claim.
	quietTime = 300 * time.Millisecond
	// speakerTimeout is how long a workload may have no word before any member gives one.
	speakerTimeout = 5 * time.Second
	// declineRecheck is how often a member tries again what it has declined.
	declineRecheck = 15 * time.Second
	maxDecline     = 400
)

// hostReasons hold on every member alike, so another is no better.
var hostReasons = []fault.Reason{fault.HostAdmission, fault.HostError, fault.HostOperator, fault.HostQuotaFull, fault.MissingReference}

// leaveToPool turns what kept this member from claiming a workload into what the host should show, if anything.
func (r *reconcile[T]) leaveToPool(taken result) result {
	problem := fault.As(taken.err)
	if problem == nil && taken.reason != fault.AnothersTurn {
		return taken
	}
	p, w := *r.turn.pool, r.placed()
	waited := time.Since(w.Seen)
	if waited < quietTime {
		return r.waitUpTo(quietTime-waited, fault.AnothersTurn)
	}
	isHosts := problem != nil && slices.Contains(hostReasons, problem.Reason)
	isMembers := problem != nil && !isHosts && !r.turn.asked
	var own marks.Decline
	if isMembers {
		own = r.declineFor(problem)
		r.recheckAfter(declineRecheck)
	}
	if written := r.writeDecline(p, w, own); !written.isDone() || problem == nil {
		return worst(written, taken)
	}
	r.notOurs, r.turn.speaks = true, p.Speaker(w) == r.Config.NodeName || waited >= speakerTimeout && !r.facts.host.hasStatus
	if !r.turn.speaks {
		r.recheckAfter(speakerTimeout - waited)
		if isHosts {
			r.recheckAfter(declineRecheck)
		}
		return waitFor(fault.AnothersTurn)
	}
	if isHosts {
		return taken
	}
	// Without a place in line, this member cannot tell whether it is another's turn.
	if w = r.placed(); isMembers && waited < speakerTimeout && p.HasRoomFor(w) {
		return r.waitUpTo(time.Second, fault.AnothersTurn)
	}
	r.turn.isPaced = true
	return resultOf(p.Explain(w))
}

func (r *reconcile[T]) declineFor(problem *fault.Fault) marks.Decline {
	own := r.record.Declines[r.Config.NodeName]
	own.Reason, own.Why = string(problem.Reason), fault.Clip(problem.Message, maxDecline)
	// A namespace that may not use this node is not the pool's to fail, as it may use a node that has yet to join.
	own.Refused = problem.Terminal && !r.notOurs
	return own
}

// writeDecline keeps this member's entry in the record current. It has none for what the others can tell from its Node.
func (r *reconcile[T]) writeDecline(p pool.Pool, w pool.Workload, next marks.Decline) result {
	node := r.Config.NodeName
	last := w.Declines[node]
	published, _ := p.Member(node)
	isPublished := !next.Refused && p.PublishedLack(published, w) != ""
	if next.Why == "" || isPublished {
		next = last.Lifted()
	}
	// Words that differ each time would have the members write in turn without end.
	if last.Final || next.Reason == last.Reason && next.Refused == last.Refused {
		return done
	}
	return r.writeUnclaimed(r.record.WithDecline(node, next))
}

// writeUnclaimed stores a record that holds no claim.
func (r *reconcile[T]) writeUnclaimed(record marks.Record) result {
	record.UID, record.By = r.host.GetUID(), marks.Writer{Node: r.Config.NodeName}
	var patch recordPatch
	patch.Metadata.ResourceVersion = r.host.GetResourceVersion()
	patch.Metadata.Annotations = map[string]string{marks.RecordAnnotation: record.String()}
	data, err := json.Marshal(patch)
	if err != nil {
		return resultOf(err)
	}
	return r.patchRecord(r.ctx, record, types.MergePatchType, data)
}

// noteFence has the pool bind its pods as they come, if that is all that the host's admission allows.
func (r *reconcile[T]) noteFence(taken result) (fenced bool) {
	if fenced = r.facts.host.unbound && taken.err != nil && strings.Contains(taken.err.Error(), marks.OldFenceMessage); fenced {
		r.Waitlist.Fenced()
	}
	return fenced
}
