//go:build bench

package bench

import (
	"path"
	"slices"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

// logSteps says where the time of the route's latest round trips went, by the audit logs. Each write has the median of its time
// in its API server, and of the time since the write before: in a watch, and in farnode or the client.
func (w *route) logSteps(trips int64) {
	type step struct{ before, inServer []float64 }
	writes, steps, order := map[string][]sandbox.AuditEvent{}, map[string]*step{}, []string{}
	for name, s := range map[string]*side{"host": w.host, "remote": w.remote} {
		for _, e := range s.Audit(w, func(e sandbox.AuditEvent) bool { return isWorkloadWrite(e) && e.Object.Namespace == w.namespace }) {
			e.Verb = name + " " + path.Join(e.Verb, e.Object.Subresource)
			writes[e.Object.Name] = append(writes[e.Object.Name], e)
		}
	}
	for serial := w.serial.Load() - trips + 1; serial <= w.serial.Load(); serial++ {
		trip := writes[w.name(serial)]
		slices.SortFunc(trip, func(a, b sandbox.AuditEvent) int { return a.Time.Compare(b.Time) })
		var last time.Time
		for i, e := range trip {
			if i == 0 {
				last = e.Time
			}
			if steps[e.Verb] == nil {
				steps[e.Verb], order = &step{}, append(order, e.Verb)
			}
			s := steps[e.Verb]
			s.before, s.inServer, last = append(s.before, millis(e.Time.Sub(last))), append(s.inServer, millis(e.Answered.Sub(e.Time))), e.Answered
			if e.Verb == "host update/status" {
				break
			}
		}
	}
	for _, name := range order {
		w.Logf("%s, %s: %.1f ms before it, %.1f ms in the server", w.kind, name, median(steps[name].before), median(steps[name].inServer))
	}
}
