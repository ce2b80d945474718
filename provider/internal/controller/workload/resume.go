package workload

import (
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// admitEdit holds back an edit that gives a job new pods, for all that a new job would wait for.
func (r *reconcile[T]) admitEdit(edited T) result {
	job, isJob := any(edited).(object)
	copied, _ := any(r.copy).(object)
	if !isJob {
		return done
	}
	resumes := translate.Resumes(copied, job)
	if !resumes && !grows(r.kind.definition, copied, job) {
		return done
	}
	// A part of the changes says nothing of how far the remote has scaled the job down.
	if host := any(r.host).(object); r.Rules().ResourceIsCurrent(host, job) {
		if noted := r.noteScale(host, job); !noted.isDone() {
			return noted
		}
	}
	if !resumes {
		return r.charge()
	}
	admitted := r.awaitResume(edited)
	if f := fault.As(admitted.err); f != nil {
		return resultOf(fault.Wait(f.Reason, "it stays suspended, since %s", f.Message))
	}
	return admitted
}

// grows reports whether an edit has a job take more of anything. No other waits, even if the job is over its quota.
func grows(d *kinds.Definition, copied, edited object) bool {
	demand := func(job object) pool.Amounts { return pool.JobDemand(translate.PodSets(d, job.Object)) }
	return !demand(edited).Within(demand(copied))
}

func (r *reconcile[T]) awaitResume(edited T) result {
	if r.Node.Cordon() == nil {
		return r.waitUpTo(soon, fault.NodeStarting)
	}
	disowned, err := r.kind.placer.Disowns(r.ctx, r.Policy, r.host, r.record)
	if err != nil {
		return resultOf(err)
	}
	if disowned {
		return resultOf(fault.Wait(fault.NotForwarded, "it no longer selects node %q, and cannot move %s",
			r.Config.NodeName, whyItStays(r.kind.definition, r.facts)))
	}
	if err := r.Node.CheckCordon(); err != nil {
		return resultOf(err)
	}
	if current := r.requireTwinsForResume(edited); !current.isDone() {
		return current
	}
	if isolated := r.policyResult(r.NetworkPolicies.EnsureForResume(r.kind.definition, r.host, edited)); !isolated.isDone() {
		return isolated
	}
	if charged := r.charge(); !charged.isDone() {
		return charged
	}
	return r.ask(false)
}

// whyItStays says what is missing from the proof, given that reviewClaim has not handed a job back.
func whyItStays(d *kinds.Definition, f facts) string {
	switch {
	case d.Scheduled:
		return "since it is a schedule that has a copy; delete it and create it again"
	case !f.keepsCopies:
		return "safely with no finalizer on its copy"
	case !f.copy.idle:
		return "until the remote's operator says that it is suspended"
	default:
		return "while a repeated create of its copy may still arrive, which is for 15 minutes"
	}
}
