package workload

import (
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// admitEdit holds back an edit that gives a job new pods, for all that a new job would wait for.
func (r *reconcile[T]) admitEdit(edited T) result {
	job, isJob := any(edited).(object)
	copied, _ := any(r.copy).(object)
	switch {
	case !isJob:
		return done
	case !translate.Resumes(copied, job):
		return r.charge()
	}
	admitted := r.awaitResume(edited)
	if f := fault.As(admitted.err); f != nil {
		return resultOf(fault.Wait(f.Reason, "it stays suspended, since %s", f.Message))
	}
	return admitted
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
		// reviewClaim would have handed it back if it could.
		return resultOf(fault.Wait(fault.NotForwarded, "it no longer selects node %q, which cannot prove that it would not run twice if it moved; "+
			"that takes the finalizer on its copy, and 15 minutes after a create that was repeated", r.Config.NodeName))
	}
	if err := r.Node.CheckCordon(); err != nil {
		return resultOf(err)
	}
	if isolated := r.policyResult(r.NetworkPolicies.EnsureForResume(r.kind.definition, r.host, edited)); !isolated.isDone() {
		return isolated
	}
	if charged := r.charge(); !charged.isDone() {
		return charged
	}
	return r.ask(false)
}
