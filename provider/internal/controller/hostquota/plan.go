package hostquota

import (
	"slices"
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	// settleTime is how long a job's pods have to go before those that stay are charged in its place.
	settleTime = 3 * time.Second
	// doubtTime is how long a quota may look full because it counts a job's own quota pod, which another member is creating.
	doubtTime = 400 * time.Millisecond
	// abandonTime is how long quota is kept for a job that another node is to charge.
	abandonTime = 10 * time.Second
)

// planner decides for all the jobs of one namespace, whichever node they are for, so that the nodes keep one order.
type planner struct {
	rules
	now           time.Time
	handBackAfter time.Duration
	// hostNames give the host's name for a resource of the remote.
	hostNames pool.Renames
	// othersWroteAt is when another node was last seen to charge a job here.
	othersWroteAt time.Time
	// recheck is how soon the plan could differ for no other reason than time. It is 0 for never.
	recheck time.Duration
	// isUndercounted says that the last plan saw more pods than some quota has counted.
	isUndercounted bool
}

// decision is what a plan says of one job.
type decision struct {
	*job
	writes
	// isLetIn says that it may run as its spec is now. If not, wait says why, or is nil while that is being settled.
	isLetIn bool
	wait    *fault.Fault
	// isGrowing says that its creates are for a turn in line, and so must all succeed or all be undone.
	isGrowing bool
	// exceeded names a quota that has no room for the pods of a schedule's run.
	exceeded string

	// owed brings it to what it has been let in for, and wanted to what its spec says.
	owed, wanted change
}

// hasAnswer is false for a job that was not asked about when the plan was made, which may only have assumed that it runs.
func (d *decision) hasAnswer() bool {
	// A job can stop and go on within one generation, as by a label.
	mayRun := d.isLetIn && !d.isStopped
	isDecided := mayRun || d.wait != nil
	return d.isAsked && isDecided
}

// plan takes what other quota pods and shadows count for, whose jobs this node cannot see.
func (p *planner) plan(jobs []*job, others usage) []*decision {
	slices.SortFunc(jobs, func(a, b *job) int { return pool.Compare(a.workload, b.workload) })
	seen, owed := slices.Clone(others), p.noUsage()
	var decisions []*decision
	for _, j := range jobs {
		d := p.assess(j)
		decisions = append(decisions, d)
		seen.add(p.usageOfJob(j), 1)
		owed.add(p.needOf(d.owed), 1)
		owed.add(p.usageOfShadows(j.awaited), 1)
	}
	free := p.free(seen)
	p.isUndercounted = !slices.Equal(free, p.free(p.noUsage()))
	spendable, reachable := slices.Clone(free), slices.Clone(free)
	spendable.add(owed, -1)
	reachable.add(seen, 1)
	p.takeTurns(decisions, spendable, reachable)
	for _, d := range decisions {
		p.chooseWrites(d, free)
	}
	return decisions
}

func (r rules) usageOfJob(j *job) usage {
	u := r.usageOfHeld(j.pods)
	u.add(r.usageOfShadows(len(runningOf(j.shadows))), 1)
	return u
}

// assess tells what a job is owed, which comes before anybody's turn, from what it must wait for.
func (p *planner) assess(j *job) *decision {
	d, sets := &decision{job: j}, j.sets
	if j.isStopped || j.isScheduled {
		sets = nil
	}
	j.shadowCount.set(len(runningOf(j.shadows)), p.now)
	j.running = p.runningDemand(j)
	d.wanted = p.changeFor(j, sets)
	isCharged := d.wanted.covered && p.unstated(sets) == nil
	p.assume(j, sets)
	switch {
	case j.isScheduled:
		d.isLetIn, d.owed = j.isStopped || p.obstacle(j.sets) == nil, d.wanted
	case isCharged, j.isStopped, j.hasCopy && j.hasBeenLetInFor(sets):
		d.isLetIn, d.owed = true, d.wanted
		j.letIn, j.isKnown, j.waitingSince = sets, true, time.Time{}
		j.isAssumed = j.isAssumed && !isCharged && !j.isStopped
	case !j.hasCopy, !j.isKnown && len(j.pods) == 0:
		d.owed = p.changeFor(j, nil)
	case j.isKnown:
		d.owed = p.changeFor(j, j.letIn)
	default:
		d.owed = change{spare: d.wanted.spare}
	}
	return d
}

// assume takes a job that has a copy and no charge for one that ran before the quota was made, or before farnode charged jobs.
// If it waits to be resumed or to grow instead, its own node is soon asked about that.
func (p *planner) assume(j *job, sets []translate.PodSet) {
	switch runs := j.isKept || len(runningOf(j.shadows)) > 0; {
	case j.isAssumed && j.isAsked && j.hasBeenLetInFor(sets):
		j.letIn, j.isKnown, j.isAssumed = nil, false, false
	case !j.isKnown && !j.isAsked && j.hasCopy && runs && len(j.pods) == 0:
		j.letIn, j.isKnown, j.isAssumed = sets, true, true
	}
}

// changeFor charges a job for some pods, or for what its real ones take where that is more. It is when it has scaled itself
// on the remote, or when they outlive a scale-down, a suspend or its end.
func (p *planner) changeFor(j *job, sets []translate.PodSet) change {
	if len(p.limits) == 0 {
		return p.changeTo(nil, j.pods)
	}
	d := p.demandOf(sets)
	hasMore := d.raiseTo(j.running)
	c := p.changeTo(p.billOf(d, len(j.shadows)+j.awaited), j.pods)
	shrinks := c.covered && len(c.replaced) > 0
	if hasMore && shrinks && !p.hasLasted(j.shadowCount.since, settleTime) {
		c.create, c.replaced = nil, nil
	}
	return c
}

// takeTurns sets wait or isGrowing for each job that wants more. reachable is what would be free if all jobs ended.
func (p *planner) takeTurns(decisions []*decision, spendable, reachable usage) {
	var waiting []*decision
	var line []waiter
	for _, d := range decisions {
		isInLine := d.isAsked || d.holder != "" || d.saysItWaits || len(d.pods) > 0
		if d.isLetIn || !isInLine {
			continue
		}
		if d.wait = p.obstacle(d.sets); d.wait == nil && p.isRefused(d.job) {
			d.wait = d.refusal
		}
		if d.wait != nil {
			continue
		}
		if d.waitingSince.IsZero() {
			d.waitingSince, d.short = p.now, spell[bool]{since: p.now}
		}
		waiting = append(waiting, d)
		line = append(line, p.waiterOf(d, reachable))
	}
	for i, v := range admit(spendable, line) {
		d := waiting[i]
		d.short.set(v.short != none, p.now)
		if d.isGrowing = v.short == none; d.isGrowing && !d.isKept {
			p.hasLasted(d.short.since, abandonTime)
		}
		switch {
		case d.isGrowing || !p.hasLasted(d.short.since, doubtTime):
		case v.behind != none:
			d.wait = keptFor(p.limits[v.short].quota.Name, waiting[v.behind].object)
		default:
			d.wait = quotaFull(p.limits[v.short].quota.Name)
		}
	}
}

func (p *planner) waiterOf(d *decision, reachable usage) waiter {
	need := p.needOf(d.wanted).beyond(p.needOf(d.owed))
	d.outOfReach.set(reachable.beyond(p.usageOfJob(d.job)).shortOf(need) != none, p.now)
	// The pods of a job that has just ended look like the namespace's own, until the quota has counted afresh.
	isHopeless := d.outOfReach.value && p.hasLasted(d.outOfReach.since, recountTime)
	return waiter{
		need:        need,
		isOverdue:   !isHopeless && p.now.Sub(d.waitingSince) >= p.handBackAfter,
		isAbandoned: !d.isKept && !d.short.value && p.hasLasted(d.short.since, abandonTime),
	}
}

func (p *planner) isRefused(j *job) bool { return j.refusal != nil && !p.hasLasted(j.retryAt, 0) }

func (p *planner) chooseWrites(d *decision, free usage) {
	if !d.isKept {
		return
	}
	c := d.owed
	if d.isGrowing {
		c = d.wanted
	}
	// A quota goes on counting deleted pods for a moment. The old charge must not come back in that, or it would have to go again.
	isSwapping := !d.isGrowing && !d.isLetIn && !p.hasLasted(d.swappedAt, recountTime)
	if isHeldUp := isSwapping || p.isRefused(d.job); isHeldUp && len(c.create) > 0 {
		c.create, c.replaced = nil, nil
	}
	p.noteOverrun(d, free)
	w := p.writesFor(c, free)
	if d.pending.set(!w.isEmpty(), p.now); d.pending.value && p.isOwnTurn(d.job) {
		d.writes = w
		if d.isGrowing && len(w.create) == 0 && len(c.replaced) > 0 {
			d.swappedAt = p.now
		}
	}
}

// isOwnTurn keeps two members from creating the same pod. One would fail, but only after the quota had counted it.
func (p *planner) isOwnTurn(j *job) bool {
	if !p.hasLasted(j.pending.since, j.delay) {
		return false
	}
	return p.hasLasted(p.othersWroteAt, j.delay) || p.hasLasted(j.pending.since, j.delay+abandonTime)
}

// hasLasted reports whether so much time has passed. If not, it has the plan made again when it has.
func (p *planner) hasLasted(since time.Time, wanted time.Duration) bool {
	left := since.Add(wanted).Sub(p.now)
	isSooner := p.recheck == 0 || left < p.recheck
	if left > 0 && isSooner {
		p.recheck = left
	}
	return left <= 0
}
