package workload

import (
	"cmp"
	"slices"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// This file says since when a deadline runs. Where that cannot be known, it errs late: a job that is ended early is lost.
// Every clock is in memory, for a deadline that is set later. It goes on record where there is a deadline, and with a job's copy.

// jobVersion is what a job's clock depends on.
type jobVersion struct {
	generation, created int64
	suspended           bool
	// suspendedThere says that the remote may have suspended the copy, which no generation of the job shows.
	suspendedThere bool
}

// jobClock runs as an operator's does: from the creation or the last resume, whatever the job's pods wait for.
// Two edits that were not seen may have been a suspend and a resume, so they start it again.
// What the remote has suspended is left to its operator, which counts from the resume.
func jobClock(last marks.Clock, job jobVersion, now int64) marks.Clock {
	next := marks.Clock{Generation: job.generation}
	switch {
	case job.suspendedThere:
		next.Generation = max(job.generation, last.Generation)
	case job.generation <= last.Generation:
		return last
	case job.suspended:
	case job.generation == 1:
		next.Since = job.created
	case job.generation == last.Generation+1 && last.Since != 0:
		next.Since = last.Since
	default:
		next.Since = now
	}
	return next
}

// schedulingReasons are those for which a local pod would have no node yet. MissingReference is among them for a claim.
var schedulingReasons = []fault.Reason{
	fault.NoRoom, fault.QuotaFull, fault.NoMember, fault.Unschedulable, fault.NodeUnschedulable, fault.VolumeElsewhere, fault.MissingReference,
}

// podClock runs as a kubelet's does: from when the pod has room, and waits for what a node sets up, such as a Secret.
// Any other wait, such as an outage, neither starts nor stops it.
func podClock(last marks.Clock, reason fault.Reason, inSetUp bool, now int64) marks.Clock {
	switch {
	case reason == fault.RemoteUnreachable:
		return last
	case inSetUp && reason != fault.QuotaFull:
		return marks.Clock{Since: cmp.Or(last.Since, now)}
	case slices.Contains(schedulingReasons, reason):
		return marks.Clock{}
	default:
		return last
	}
}

// newerClock prefers the stored one, but one that has stopped stays so for the rest of its generation.
func newerClock(remembered, stored marks.Clock) marks.Clock {
	hasStopped := stored.Generation == remembered.Generation && remembered.Since == 0
	if hasStopped || stored.Generation < remembered.Generation {
		return remembered
	}
	return stored
}

// tickJobClock is called from the watch too, which sees every generation and has no copy to give.
// A copy that is on record without a clock is left to its operator, since nothing says what it waited for.
func (c *controller[T]) tickJobClock(host, copied T, record marks.Record) (clock marks.Clock) {
	wasNeverTimed := record.HasCopy() && record.Clock == marks.Clock{}
	if d := c.kind.definition; d == nil || len(d.Deadlines) == 0 || wasNeverTimed {
		return clock
	}
	job := jobVersion{
		generation: host.GetGeneration(), created: host.GetCreationTimestamp().Unix(), suspended: c.kind.reader.ReadHost(host).suspended,
		suspendedThere: !isNil(copied) && c.Rules().RemoteMayHaveSuspended(any(host).(object), any(copied).(object)),
	}
	c.memory.update(host.GetUID(), func(s *objectState) {
		s.clock = jobClock(newerClock(s.clock, record.Clock), job, c.Host.Now().Unix())
		clock = s.clock
	})
	return clock
}

func (r *reconcile[T]) clock() marks.Clock {
	if r.facts.hasOperator {
		return r.tickJobClock(r.host, r.copy, r.record)
	}
	return cmp.Or(r.record.Clock, r.memory.get(r.host.GetUID()).clock)
}

// noteSetUp tells podClock of a wait that came after the workload was given room.
func (r *reconcile[T]) noteSetUp(prepared result) result {
	r.inSetUp = r.obstacle.isDone() && fault.As(prepared.err) != nil
	return prepared
}

// keepClock follows an attempt with what that means for the deadline.
func (r *reconcile[T]) keepClock(taken result) result {
	followsCopy := r.facts.hasOperator && r.record.HasCopy() && taken.isPostponed()
	isSettled := taken.isDone() || fault.As(taken.err) != nil || followsCopy
	if !isSettled || taken.isRefusal() || !r.facts.hasDeadline() {
		return taken
	}
	if r.facts.hasOperator {
		return worst(taken, r.keepJobClock())
	}
	if isTaken := r.facts.host.bound || r.record.Node != ""; !isTaken || r.record.HasCopy() {
		return taken
	}
	last := r.clock()
	next := podClock(last, taken.reason, r.inSetUp, r.Host.Now().Unix())
	if next != last {
		r.memory.update(r.host.GetUID(), func(s *objectState) { s.clock = next })
	}
	if _, has := r.limit(); !has || next == r.record.Clock {
		return taken
	}
	record := r.record
	record.Clock = next
	return worst(taken, r.writeKeepingClaim(record))
}

// keepJobClock also takes back the intent to delete a copy that is no longer overdue.
func (r *reconcile[T]) keepJobClock() result {
	record := r.record
	if _, has := r.limit(); has && (r.host.GetGeneration() > 1 || record.HasCopy()) {
		// Until there is a copy, the clock of the first generation needs no record.
		record.Clock = r.clock()
	}
	if f := r.facts; f.copy != nil && !f.copy.deleting && !f.deadline.passed {
		record.Overdue = marks.Overdue{}
	}
	isOurs := record.Node != "" || r.accepted
	if isSame := record.Clock == r.record.Clock && record.Overdue == r.record.Overdue; isSame || !isOurs {
		return done
	}
	return r.writeKeepingClaim(record)
}

// writeKeepingClaim is writeRecord, but claims nothing that has no claim.
func (r *reconcile[T]) writeKeepingClaim(record marks.Record) result {
	if record.Node == "" {
		return r.writeUnclaimed(record)
	}
	return r.writeRecord(r.ctx, record)
}

// withClockAtStart is for the record of a new copy. A job's clock runs on. A pod's stops, as its copy will have one of its own.
func (r *reconcile[T]) withClockAtStart(record marks.Record) marks.Record {
	if record.HasCopy() {
		return record
	}
	if r.facts.hasOperator {
		record.Clock = r.clock()
		return record
	}
	if since := r.clock().Since; since != 0 && r.isGated(r.copy) {
		record.Spent = max(r.Host.Now().Unix()-since, 0)
	}
	record.Clock = marks.Clock{}
	return record
}
