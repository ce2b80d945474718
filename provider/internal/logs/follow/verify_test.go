package follow

import (
	"testing"
	"time"
)

func TestAStrangersPodOfTheSameNameIsNotRead(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.followedPod("a")
		w.breakStreams(0, errReset)
		w.newPod("a", "node", AtEnd).print("a secret\n", "and half of one")
		w.pass(time.Minute)
		p.check("first\n", gap, end)
	})
}

func TestEachRunGetsItsOwnLogThoughTheStatusLags(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.newPod("a", "node", AtEnd)
		p.actual.Spec.RestartPolicy = "Always"
		p.print("run 0\n")
		w.locked(func() {
			p.exit(w.now())
			p.shown, p.request.Remote = p.actual, p.actual
			p.start(w.now())
		})
		p.printAt(w.now().Add(time.Millisecond), "run 1\n")
		w.readers.Update(p.request)
		w.pass(statusLag / 2)
		p.report()
		w.pass(5 * time.Second)
		p.end()
		w.pass(5 * time.Second)
		w.checkLines(w.keep, p.run(0), "run 0\n", end)
		w.checkLines(w.keep, p.run(1), "run 1\n", end)
	})
}

func TestARunThatIsReplacedAndRemovedAsItIsReadIsNotLost(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.newPod("a", "node", AtEnd)
		p.actual.Spec.RestartPolicy = "Always"
		p.print("run 0\n")
		p.end()
		w.pass(statusLag / 2)
		w.locked(func() {
			clear(p.containers)
			p.start(w.now())
		})
		p.print("run 1\n")
		p.end()
		w.pass(time.Minute)
		p.check("run 0\n", end)
		w.checkLines(w.keep, p.run(1), "run 1\n", end)
	})
}
