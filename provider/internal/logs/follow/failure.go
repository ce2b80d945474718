package follow

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/fault"
)

// maxAbsences is how often, at doubling intervals, the log of a container that has ended is asked for again.
// A kubelet that has just started does not know its pods yet.
const maxAbsences = 4

// warnings are for the reasons that the Node's conditions do not show.
var warnings = map[reason]string{
	refused:     "the remote refuses farnode its pods' logs, so they are neither kept nor exported; farnode doctor prints the missing rules",
	unavailable: "the remote's API server cannot get logs from a node; farnode keeps trying",
	inotify:     "a node of the remote has run out of inotify instances, so more of its logs are polled; lower logs.followersPerNode",
}

// failed returns when to try again after an error.
func (r *reader) failed(ctx context.Context, v view, err error) next {
	if ctx.Err() != nil {
		return next{done: true}
	}
	isFirst, least := r.failing == streak{}, minRetry
	if v.request.Urgent {
		least = minUrgentRetry
	}
	retry := next{after: wait.Jitter(r.failing.delay(least, maxRetry), 0.2), isRetry: !isFirst}
	if errors.Is(err, errInterrupted) {
		if isFirst {
			retry.after = 0
		}
		return retry
	}
	why, nodes := reasonOf(err), r.readers.nodes
	r.report(v, why, err)
	switch why {
	case absent:
		return r.afterAbsence(ctx, v, err, retry)
	case inotify:
		nodes.ranOutOfInotify(v.node())
		retry.after = 0
	case refused:
		nodes.refused(v.pod().Namespace)
	case unavailable, unreachable:
		nodes.failed(v.node(), isFirst)
	}
	// A stream also ends without an error when its node dies.
	r.furthest.isFinal = r.furthest.isFinal && !r.furthest.followed
	if v.request.Unwatched && why == unavailable {
		_, _ = r.refresh(ctx) // The next step tries again.
	}
	return retry
}

// afterAbsence finds out whether the log is gone for good.
func (r *reader) afterAbsence(ctx context.Context, v view, err error, retry next) next {
	if nodeIsGone(err) {
		r.furthest.isFinal = r.furthest.isFinal && !r.furthest.followed
	}
	if v.run.stage != running {
		retry.after = time.Second << r.absences
		if r.absences++; r.absences > maxAbsences || nodeIsGone(err) {
			r.giveUp()
			return next{}
		}
	}
	if _, _ = r.refresh(ctx); r.look().run.stage != v.run.stage {
		return next{}
	}
	return retry
}

func (r *reader) report(v view, why reason, err error) {
	o := r.readers.options
	o.Metrics.Errors.WithLabelValues(string(why)).Inc()
	entry := o.Log.WithField("remotePod", v.pod().String()).WithField("remoteNode", v.node()).WithField("error", fault.Clip(err.Error(), maxErrorText))
	if sometimes := r.readers.warnings[why]; sometimes != nil {
		sometimes.Do(func() { entry.Warn(warnings[why]) })
	}
	entry.Debug("a log could not be read")
}
