package follow

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/metrics"
)

const (
	// warningInterval is how often the log repeats one kind of trouble.
	warningInterval = time.Hour
	// hopeless is how long a node or a namespace must have yielded no log before nothing waits for one any more.
	hopeless = 2 * time.Minute
)

// Options configure Readers.
type Options struct {
	Remote Remote
	// Keep and Export may each be nil.
	Keep, Export logs.Sink
	// KeptBytes is how much of a log's end Keep holds. No more is read for it alone.
	KeptBytes int64
	Metrics   metrics.Logs
	Log       logrus.FieldLogger
}

// Readers reads the logs of one leadership, so that the end of a term cuts no stream.
type Readers struct {
	options  Options
	sinks    []sink
	lanes    lanes
	nodes    *nodes
	warnings map[reason]*rate.Sometimes
	done     cluster.Notifier[*corev1.Pod]

	// mu guards pods, and the fields of each reader that say so.
	mu   sync.Mutex
	pods map[types.UID][]*reader
}

// New returns Readers that poll until SetFollowersPerNode is called.
func New(o Options) *Readers {
	rs := &Readers{options: o, lanes: newLanes(), nodes: newNodes(), pods: map[types.UID][]*reader{}, warnings: map[reason]*rate.Sometimes{}}
	for _, s := range []sink{{o.Keep, keepSink}, {o.Export, exportSink}} {
		if s.Sink != nil {
			rs.sinks = append(rs.sinks, s)
			o.Metrics.Gaps.WithLabelValues(s.name)
		}
	}
	for why := range warnings {
		rs.warnings[why] = &rate.Sometimes{Interval: warningInterval}
	}
	return rs
}

// Run reads until ctx ends. When it returns, no sink is written to any more.
func (rs *Readers) Run(ctx context.Context) {
	var all sync.WaitGroup
	for _, l := range []*lane{rs.lanes.urgent, rs.lanes.prompt, rs.lanes.routine, rs.lanes.backlog} {
		all.Go(func() { rs.serve(ctx, l) })
	}
	wait.UntilWithContext(ctx, func(context.Context) { rs.nodes.prune() }, maxRetry)
	all.Wait()
	rs.options.Metrics.Readers.Set(0)
}

// SetFollowersPerNode bounds the followers on each node of the remote.
func (rs *Readers) SetFollowersPerNode(limit int) { rs.nodes.setLimit(limit) }

// OnDone adds a function that hears, until ctx ends, of the host pod of each reader that has no more to do.
func (rs *Readers) OnDone(ctx context.Context, f func(host *corev1.Pod)) { rs.done.Subscribe(ctx, f) }

// Update starts the readers that a pod needs, and tells the others what has changed.
func (rs *Readers) Update(request Request) {
	wanted := rs.wanted(request)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	uid := request.Host.UID
	for _, r := range rs.pods[uid] {
		if request.Mode != IfGone && r.request.Remote.UID == request.Remote.UID {
			rs.updateLocked(r, request)
		}
	}
	for _, w := range wanted {
		if !slices.ContainsFunc(rs.pods[uid], func(r *reader) bool { return r.run.Run == w.Run }) {
			r := newReader(rs, request, w)
			rs.pods[uid] = append(rs.pods[uid], r)
			rs.options.Metrics.Readers.Inc()
			rs.wakeLocked(r)
		}
	}
}

func (rs *Readers) updateLocked(r *reader, request Request) {
	now := r.run.seenIn(request.Remote)
	changed := now.stage != r.run.stage || !request.asksTheSame(r.request)
	// A container that runs is no backlog, though it was taken for that while its pod was not known.
	r.isOld = r.isOld && now.stage != running
	r.run, r.request = now, request
	if changed {
		rs.wakeLocked(r)
	}
}

// wanted returns the runs of which a sink lacks something that is to be read now.
func (rs *Readers) wanted(request Request) []run {
	shown := request.Remote
	if request.Mode == IfGone {
		shown = request.Host
	} else if shown.Spec.NodeName == "" {
		return nil
	}
	return slices.DeleteFunc(runsOf(request.Host, shown), func(r run) bool {
		return !slices.ContainsFunc(rs.sinks, func(s sink) bool { return s.isFor(request) && lacks(s.Progress(r.Run), r.stage, request.Mode) })
	})
}

func lacks(progress logs.Progress, s stage, mode Mode) bool {
	switch {
	case mode == IfGone:
		return !progress.Ended && !progress.Position.IsZero()
	case s != running || mode == Follow:
		return !progress.Settled
	default:
		return mode == Once && progress == logs.Progress{}
	}
}

func (rs *Readers) removeLocked(r *reader) {
	uid := r.run.Pod
	if rs.pods[uid] = slices.DeleteFunc(rs.pods[uid], func(other *reader) bool { return other == r }); len(rs.pods[uid]) == 0 {
		delete(rs.pods, uid)
	}
	rs.options.Metrics.Readers.Dec()
}

// Release is for a host pod that has gone. What is kept of it goes at once. Its export goes on to the end of its logs,
// and is forgotten by the first call after that.
func (rs *Readers) Release(pod types.UID) {
	rs.mu.Lock()
	readers := slices.Clone(rs.pods[pod])
	for _, r := range readers {
		if r.released.IsZero() {
			r.released, r.request.Keep, r.request.Unwatched = time.Now(), false, true
			rs.wakeLocked(r)
		}
	}
	rs.mu.Unlock()
	for _, r := range readers {
		r.awaitKeeping()
	}
	for _, s := range rs.sinks {
		if s.name == keepSink || len(readers) == 0 {
			s.Drop(pod)
		}
	}
}

// Retry ends every wait that a failure has caused. It is for a remote that is back.
func (rs *Readers) Retry() {
	rs.nodes.forgetFailures()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, readers := range rs.pods {
		for _, r := range readers {
			if r.timer != nil {
				rs.wakeLocked(r)
			}
		}
	}
}

// Pods returns the host pods that have a reader, or that a sink knows.
func (rs *Readers) Pods() sets.Set[types.UID] {
	rs.mu.Lock()
	pods := sets.KeySet(rs.pods)
	rs.mu.Unlock()
	for _, s := range rs.sinks {
		pods.Insert(s.Pods()...)
	}
	return pods
}

// IsSettled reports whether every run that a remote pod shows has ended, and each sink has all that could be had of it.
// A log that the remote has long failed to serve counts as not to be had, though it is still tried for.
func (rs *Readers) IsSettled(host, remote *corev1.Pod) bool {
	wanted := rs.wanted(Request{Host: host, Remote: remote, Mode: Follow, Keep: true})
	if len(wanted) == 0 {
		return true
	}
	if !hasEnded(remote) || rs.nodes.failingFor(remote.Namespace, remote.Spec.NodeName) < hopeless {
		return false
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.ContainsFunc(rs.pods[host.UID], func(r *reader) bool { return time.Since(r.created) >= hopeless })
}
