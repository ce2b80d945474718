package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/metrics"
)

// These stand among a fakeSink's lines for a batch's flags.
const gap, cut, end = "<gap>", "<cut>", "<end>"

type fakeSink struct {
	mu       sync.Mutex
	lines    map[logs.Run][]string
	progress map[logs.Run]logs.Progress
	// full makes a write wait in vain, and slow makes each take that long. unsettled holds back the end.
	full, unsettled bool
	slow            time.Duration
}

func (s *fakeSink) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *fakeSink) setFull(full bool) { s.locked(func() { s.full = full }) }

func (s *fakeSink) Ready() (ready bool) {
	s.locked(func() { ready = !s.full })
	return ready
}

func (s *fakeSink) Progress(run logs.Run) (p logs.Progress) {
	s.locked(func() { p = s.progress[run]; p.Settled = p.Ended && !s.unsettled })
	return p
}

func (s *fakeSink) Write(ctx context.Context, batch logs.Batch) error {
	var delay time.Duration
	s.locked(func() { delay = s.slow })
	if !s.Ready() {
		delay = time.Hour
	}
	if delay > 0 && sleep(ctx, delay) != nil {
		return errors.New("no room")
	}
	s.locked(func() {
		add := func(condition bool, line string) {
			if condition {
				s.lines[batch.Run] = append(s.lines[batch.Run], line)
			}
		}
		add(batch.Gap, gap)
		for _, line := range batch.Lines {
			add(line.Time.IsZero(), "<no time>")
			add(true, string(line.Text))
		}
		add(batch.Cut, cut)
		add(batch.End, end)
		s.progress[batch.Run] = logs.Progress{Position: batch.Position, Ended: batch.End}
	})
	return nil
}

func (s *fakeSink) Pods() (pods []types.UID) {
	s.locked(func() {
		for run := range s.progress {
			pods = append(pods, run.Pod)
		}
	})
	return pods
}

func (s *fakeSink) Drop(pod types.UID) {
	s.locked(func() {
		maps.DeleteFunc(s.progress, func(run logs.Run, _ logs.Progress) bool { return run.Pod == pod })
	})
}

func (s *fakeSink) of(run logs.Run) (lines []string) {
	s.locked(func() { lines = slices.Clone(s.lines[run]) })
	return lines
}

// world is readers between a model of the remote and two sinks. Its time is that of a synctest bubble.
type world struct {
	*testing.T
	*kubelet
	keep, export *fakeSink
	readers      *Readers
	options      Options
	limit        int
	stop         func()
	logged       *warningCounter
}

type warningCounter struct {
	mu    sync.Mutex
	count int
}

func (c *warningCounter) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count++
	return len(line), nil
}

func inWorld(t *testing.T, test func(w *world), adjust ...func(*Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		newSink := func() *fakeSink {
			return &fakeSink{lines: map[logs.Run][]string{}, progress: map[logs.Run]logs.Progress{}}
		}
		w := &world{T: t, keep: newSink(), export: newSink(), limit: 32, logged: &warningCounter{}, kubelet: &kubelet{
			changed: make(chan struct{}), skew: -3*time.Hour + 123456789, inotify: 128,
			pods: map[string]*remotePod{}, streams: map[*stream]bool{}, watchers: map[string]int{},
		}}
		log := logrus.New()
		log.SetOutput(w.logged)
		w.options = Options{Remote: w.kubelet, Keep: w.keep, Export: w.export, KeptBytes: 4 << 20, Metrics: metrics.New("east", func() metrics.Snapshot { return metrics.Snapshot{} }).Logs, Log: log}
		for _, f := range adjust {
			f(&w.options)
		}
		w.startReaders()
		defer func() { w.stop() }()
		test(w)
	})
}

func withoutExport(o *Options) { o.Export = nil }

func (w *world) startReaders() {
	readers, done := New(w.options), make(chan struct{})
	readers.SetFollowersPerNode(w.limit)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { readers.Run(ctx); close(done) }()
	w.readers, w.stop = readers, func() { cancel(); <-done }
}

func (w *world) setLimit(limit int) {
	w.limit = limit
	w.readers.SetFollowersPerNode(limit)
}

// pass lets time go by.
func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func valueOf(metric prometheus.Metric) float64 {
	var m dto.Metric
	_ = metric.Write(&m)
	return m.GetCounter().GetValue() + m.GetGauge().GetValue()
}

// pod is a host pod with a remote pod of one container.
type pod struct {
	w *world
	*remotePod
	request Request
}

// newPod starts a container, and tells the readers nothing yet.
func (w *world) newPod(name, node string, mode Mode) *pod {
	spec := corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}}
	host := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("host-" + name)}, Spec: spec}
	remote := &remotePod{containers: map[string]*container{}, actual: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(fmt.Sprint(name, time.Now().UnixNano()))}, Spec: spec,
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "main"}}},
	}}
	w.locked(func() {
		remote.start(w.now())
		remote.shown, w.pods[name] = remote.actual, remote
	})
	return &pod{w, remote, Request{Host: host, Mode: mode, Keep: true}}
}

// followedPod is a pod whose first line the sinks have.
func (w *world) followedPod(name string) *pod {
	p := w.newPod(name, "node", Follow)
	p.print("first\n")
	p.report()
	w.pass(time.Second)
	return p
}

// report has the kubelet's status reach the API server, and the readers.
func (p *pod) report() {
	p.w.locked(func() { p.shown, p.request.Remote = p.actual, p.actual })
	p.w.readers.Update(p.request)
}

func (p *pod) print(lines ...string) { p.printAt(p.w.now(), lines...) }

func (p *pod) printAt(at time.Time, lines ...string) {
	p.w.locked(func() {
		for _, line := range lines {
			p.current.write(at, line)
		}
	})
}

func (p *pod) rotate() {
	p.w.locked(func() {
		p.current.file.next = &file{}
		p.current.file = p.current.file.next
	})
}

func (p *pod) end() {
	p.w.locked(func() { p.exit(p.w.now()) })
	p.report()
}

// evict is the moment that the remote pod gets its deletionTimestamp.
func (p *pod) evict() {
	p.request.Mode, p.request.Urgent = Follow, true
	p.report()
}

// vanish ends the container and takes the pod away, in one instant.
func (p *pod) vanish() {
	p.w.locked(func() {
		p.current.running = false
		delete(p.w.pods, p.actual.Name)
	})
	p.request.Mode, p.request.Urgent, p.request.Unwatched = Follow, true, true
	p.w.readers.Update(p.request)
}

func (p *pod) run(restarts int32) logs.Run {
	return logs.Run{Pod: p.request.Host.UID, Container: "main", Restarts: restarts}
}

// check compares the first run in each sink.
func (p *pod) check(want ...string) {
	p.w.Helper()
	p.w.checkLines(p.w.keep, p.run(0), want...)
	if p.w.options.Export != nil {
		p.w.checkLines(p.w.export, p.run(0), want...)
	}
}

func (w *world) checkLines(s *fakeSink, run logs.Run, want ...string) {
	w.Helper()
	if got := s.of(run); !slices.Equal(got, want) {
		w.Fatalf("the lines of %v (export: %t), -want +got:\n%s", run, s == w.export, cmp.Diff(abridged(want), abridged(got)))
	}
}

func abridged(lines []string) (short []string) {
	for _, line := range lines {
		short = append(short, fmt.Sprintf("%q of %d bytes", fault.Clip(strings.ToValidUTF8(line, "?"), 30), len(line)))
	}
	return short
}

func numbered(from, to int) (lines []string) {
	for i := from; i < to; i++ {
		lines = append(lines, fmt.Sprintln(i))
	}
	return lines
}
