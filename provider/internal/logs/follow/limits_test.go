package follow

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var errNodeDown = apierrors.NewInternalError(errors.New("dial tcp: connection refused"))

func (w *world) newPods(count int, node string, mode Mode) (pods []*pod) {
	for i := range count {
		p := w.newPod(fmt.Sprint(node, "-", i), node, mode)
		p.print("first\n")
		pods = append(pods, p)
	}
	return pods
}

func TestPastTheBoundOfANodeLogsArePolled(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setLimit(3)
		pods := slices.Concat(w.newPods(10, "full", Follow), w.newPods(2, "roomy", Follow))
		for _, p := range pods {
			p.report()
		}
		w.pass(time.Minute)
		for _, p := range pods {
			p.print("second\n")
		}
		w.pass(2 * maxPoll)
		for _, p := range pods {
			p.check("first\n", "second\n")
		}
		if followed, most := w.followed(), w.count(&w.mostWatchers); len(followed) != 5 || most != 3 {
			w.Errorf("%v are followed, and a node had up to %d followers", followed, most)
		}
		w.setLimit(1)
		w.pass(time.Minute)
		if followed := w.followed(); len(followed) != 2 {
			w.Errorf("with a bound of 1, %v are followed", followed)
		}
	})
}

func TestAPollOfAQuietLogReadsOnlyItsLastLine(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setLimit(0)
		p := w.followedPod("a")
		p.print(numbered(0, 10000)...)
		w.pass(time.Minute)
		before := w.count(&w.sent)
		w.pass(time.Minute)
		if sent := w.count(&w.sent) - before; sent > 1000 {
			w.Errorf("a quiet minute read %d bytes", sent)
		}
	})
}

func TestALogThatIsAboutToGoTakesTheFollowerOfAnother(t *testing.T) {
	inWorld(t, func(w *world) {
		w.setLimit(1)
		other, p := w.followedPod("other"), w.followedPod("evicted")
		p.evict()
		w.pass(time.Second)
		p.print("last\n")
		other.print("second\n")
		p.vanish()
		w.pass(time.Minute)
		p.check("first\n", "last\n", end)
		other.check("first\n", "second\n")
		if followed, most := w.followed(), w.count(&w.mostWatchers); !slices.Equal(followed, []string{"other"}) || most != 1 {
			w.Errorf("%v are followed, and the node had up to %d followers", followed, most)
		}
	})
}

func TestANodeThatRunsOutOfInotifyGetsSomeBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.inotify = 8
		pods := w.newPods(12, "node", Follow)
		for _, p := range pods {
			// The kubelet's error is then glued to a line.
			p.print("half")
			p.report()
			w.pass(time.Second)
		}
		for _, p := range pods {
			p.print(" and half\n")
		}
		w.pass(time.Minute)
		for _, p := range pods {
			p.check("first\n", "half and half\n")
		}
		errs := valueOf(w.options.Metrics.Errors.WithLabelValues(string(inotify)))
		if followed := w.followed(); len(followed) != 4 || errs != 1 || w.logged.count != 1 {
			w.Errorf("%v are followed, after %v errors and %d warnings", followed, errs, w.logged.count)
		}
		w.locked(func() { w.inotify = 128 })
		w.pass(inotifyBackoff)
		if followed := w.followed(); len(followed) != 12 {
			w.Errorf("in the end, %v are followed", followed)
		}
	})
}

func TestARemoteThatServesNoLogsIsAskedSeldom(t *testing.T) {
	for name, answer := range map[string]error{
		"no right":   apierrors.NewForbidden(corev1.Resource("pods/log"), "", errors.New("no rule")),
		"no kubelet": errNodeDown,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.answer = func(string) error { return answer }
				pods := w.newPods(200, "node", AtEnd)
				for _, p := range pods {
					p.end()
					w.pass(100 * time.Millisecond)
				}
				if last := pods[199]; w.readers.IsSettled(last.request.Host, last.shown) {
					w.Error("a log is given up at once")
				}
				w.pass(50 * time.Minute)
				if requests := w.count(&w.requests); requests > 40 || w.logged.count != 1 {
					w.Errorf("%d requests and %d warnings", requests, w.logged.count)
				}
				if !w.readers.IsSettled(pods[0].request.Host, pods[0].shown) {
					w.Error("a log that cannot be had holds its pod for ever")
				}
				w.locked(func() { w.answer = nil })
				w.readers.Retry()
				w.pass(10 * time.Second)
				for _, p := range pods {
					p.check("first\n", end)
				}
			})
		})
	}
}

func TestALogThatTheKubeletLacksIsGivenUp(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.newPod("a", "node", AtEnd)
		clear(p.containers)
		p.end()
		w.pass(time.Hour)
		p.check(gap, end)
		if requests := w.count(&w.requests); requests != maxAbsences+1 || w.logged.count > 0 {
			w.Errorf("%d requests and %d warnings", requests, w.logged.count)
		}
	})
}

func TestOldLogsAreReadSlowlyAndHoldUpNoOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		old := w.newPods(1000, "node", AtEnd)
		for _, p := range old {
			w.locked(func() { p.exit(w.now()) })
			p.request.Host.Status, p.request.First = p.actual.Status, true
			p.report()
		}
		fresh, deleted := w.newPods(1, "other", AtEnd)[0], old[999]
		fresh.end()
		deleted.evict()
		w.pass(time.Second)
		fresh.check("first\n", end)
		deleted.check("first\n", end)
		if read := len(w.keep.Pods()); read > 50 {
			w.Errorf("%d logs were read in a second", read)
		}
		w.pass(time.Minute)
		if read, left := len(w.keep.Pods()), valueOf(w.options.Metrics.Readers); read != 1001 || left != 0 {
			w.Errorf("%d logs were read, and %v readers are left", read, left)
		}
	}, withoutExport)
}
