package events

import (
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
)

// A Warning is a fault on one host object.
type Warning struct {
	On    Object
	Fault *fault.Fault
}

// lastingWait is an object's wait of a kind that healthy work passes through too.
type lastingWait struct {
	fault fault.Fault
	since time.Time
	// warned is empty until the wait has lasted.
	warned []Warning
}

const waitIsOver = "that wait is over"

// WarnIfLasting records a warning, and the others with it, once it has been given the same for some time by this process's clock.
// The caller is to ask again after recheck, or to call EndLasting.
func (r *Recorder) WarnIfLasting(usualFor time.Duration, warning Warning, others ...Warning) (recheck time.Duration) {
	wait, _ := r.lasting.Get(warning.On.GetUID())
	if wait.fault != *warning.Fault {
		r.EndLasting(warning.On)
		wait = lastingWait{fault: *warning.Fault, since: time.Now()}
	}
	if recheck = usualFor - time.Since(wait.since); recheck <= 0 {
		wait.warned, recheck = append([]Warning{warning}, others...), repeatAfter/2
	}
	r.lasting.Set(warning.On.GetUID(), wait)
	for _, w := range wait.warned {
		r.Warn(w.On, w.Fault.Reason, w.Fault.Message)
		r.allowAgain(w.On, w.Fault.Reason, waitIsOver)
	}
	return recheck
}

// EndLasting follows the warnings of an object's wait, if it had any, with a Normal event of the same reason.
func (r *Recorder) EndLasting(object Object) {
	wait, _ := r.lasting.Get(object.GetUID())
	r.lasting.Delete(object.GetUID())
	for _, w := range wait.warned {
		r.Note(w.On, w.Fault.Reason, waitIsOver)
		r.allowAgain(w.On, w.Fault.Reason, w.Fault.Message)
	}
}

func (r *Recorder) allowAgain(object Object, reason fault.Reason, message string) {
	r.sent.Delete(r.keyOf(object, reason, message))
}
