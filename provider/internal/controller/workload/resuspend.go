package workload

import (
	"fmt"
	"time"
)

// resuspendInterval is long, since each round of a contest with the remote would start the job's pods and stop them.
const resuspendInterval = 10 * time.Minute

// keepSuspended undoes a resume that did not come from the host. Any other edit of a copy is the remote's to make,
// but this one runs a job that has given up its room and its quota.
func (r *reconcile[T]) keepSuspended() result {
	host, isJob := any(r.host).(object)
	copied, _ := any(r.copy).(object)
	if !isJob || !r.facts.host.suspended || r.facts.copy.ended() {
		return done
	}
	suspended := r.adaptingRules().SuspendedAgain(r.kind.definition, host, copied)
	if suspended == nil {
		return done
	}
	if wait := r.memory.resuspensions.Wait(copied.GetUID()); wait > 0 {
		r.Events.Warn(r.host, "CopyResumed", fmt.Sprintf("it is suspended, but something on remote %q keeps resuming its copy, "+
			"so farnode suspends that only every %s; delete the job to stop it", r.Remote.Name, resuspendInterval))
		r.recheckAfter(wait)
		return done
	}
	updated := r.Update(any(suspended).(T)).neverRefusal()
	if updated.isDone() {
		r.memory.resuspensions.Note(copied.GetUID())
		r.Events.Warn(r.host, "CopyResumed", fmt.Sprintf("somebody on remote %q resumed its copy, and farnode has suspended that again", r.Remote.Name))
	}
	return updated
}
