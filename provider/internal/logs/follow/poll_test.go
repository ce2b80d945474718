package follow

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestALogWithNoLineIsReadOnceToo(t *testing.T) {
	for name, lines := range map[string][]string{"empty": nil, "half a line": {"half"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := w.newPod("head", "node", Once)
				// The controller answers each reader's end in this way.
				w.readers.OnDone(w.Context(), func(*corev1.Pod) {
					var request Request
					w.locked(func() { request = p.request })
					w.readers.Update(request)
				})
				p.print(lines...)
				p.report()
				w.pass(time.Minute)
				if requests := w.count(&w.requests); requests != 1 {
					w.Fatalf("it was read %d times", requests)
				}
				p.end()
				w.pass(time.Second)
				p.check(append(lines, end)...)
			}, withoutExport)
		})
	}
}
