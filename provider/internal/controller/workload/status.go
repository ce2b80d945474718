package workload

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// statusWrite is one write of a status.
type statusWrite struct {
	// digest stands for what was sent, and resourceVersion is that of the host object.
	digest, resourceVersion string
	at                      time.Time
}

// judgeRewrite says whether a status that the host does not show is worth writing, given the last write.
// If it is the same again, either the host prunes it away, or somebody else has written over it.
func judgeRewrite(last, next statusWrite, final bool) (pruned bool, pause time.Duration) {
	switch {
	case last.digest != next.digest:
		return false, 0
	case last.resourceVersion == next.resourceVersion:
		return true, 0
	case final:
		return false, 0
	default:
		return false, max(0, rewritePause-next.at.Sub(last.at))
	}
}

// writeStatus writes next's status, with the resourceVersion that it was worked out from.
func (r *reconcile[T]) writeStatus(next T, manager string) result {
	if r.kind.reporter.SameStatus(r.host, next) {
		return done
	}
	digest, err := digestWithoutVersion(next)
	if err != nil {
		return resultOf(err)
	}
	uid, outcome := r.host.GetUID(), r.kind.reader.ReadHost(next).outcome
	write := statusWrite{digest, next.GetResourceVersion(), time.Now()}
	pruned, pause := judgeRewrite(r.memory.get(uid).lastStatus, write, outcome != kinds.Unfinished)
	if pruned {
		return done
	}
	if pause > 0 {
		return r.waitUpTo(pause, fault.StatusContested)
	}
	leave := r.statuses.enter(r.ctx)
	host, err := r.hostAPI.UpdateStatus(r.ctx, next, manager)
	leave()
	if err != nil {
		return hostResult("write its status on", err)
	}
	r.host = r.hosts.Observe(host)
	r.memory.update(uid, func(s *objectState) { s.lastStatus = statusWrite{digest, host.GetResourceVersion(), time.Now()} })
	r.noteEditsBeforeEnd(outcome)

	if manager != marks.Manager && !r.copyChanged.IsZero() {
		r.Metrics.Mirror.WithLabelValues(r.kind.name).Observe(time.Since(r.copyChanged).Seconds())
		r.copyChanged = time.Time{}
	}
	if outcome != r.facts.host.outcome {
		r.log.WithFields(r.logFields()).WithField("state", translate.StateOf(outcome, true)).Info("ended")
	}
	return done
}

func digestWithoutVersion(object metav1.Object) (string, error) {
	defer object.SetResourceVersion(object.GetResourceVersion())
	object.SetResourceVersion("")
	data, err := json.Marshal(object)
	return marks.Digest(16, string(data)), err
}
