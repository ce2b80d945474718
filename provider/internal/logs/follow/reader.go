package follow

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/logs"
)

// requestTimeout is how long the remote may be silent when an answer is due.
const requestTimeout = 30 * time.Second

// reader reads the log of one run.
type reader struct {
	readers *Readers
	created time.Time
	// nudged tells a follower that its view or its feeds have changed.
	nudged chan struct{}
	// keeping is held from the check that the log is still to be kept, to the end of that write.
	keeping sync.Mutex

	// Readers.mu guards these.
	view
	// isOld says that it belongs to the backlog.
	isOld bool
	// It waits in a lane, or for a timer, or is busy with a step. woken says that something has changed during that.
	lane        *lane
	timer       *time.Timer
	busy, woken bool

	// The step that is under way owns these.
	furthest, latest ending
	// earliest is the first line that the log is known to have had.
	earliest logs.Position
	// idle counts the reads that brought no line, failing those that failed, and waiting the steps that waited for a sink.
	idle, failing, waiting streak
	// absences counts the answers that the log of a container that has ended is not there.
	absences int
	// isQuiet says that the latest poll brought nothing. probed is the checksum of the log's last record before that, if known.
	isQuiet bool
	probed  *uint32
	// stalledAt is what last had a stream replaced.
	stalledAt stamps
}

// view is what a reader has been told.
type view struct {
	request Request
	run     run
	// released is when the host pod went.
	released time.Time
}

func (v view) pod() types.NamespacedName { return cluster.Key(v.request.Remote) }

func (v view) node() string { return v.request.Remote.Spec.NodeName }

func (v view) logOptions() *corev1.PodLogOptions {
	return &corev1.PodLogOptions{Container: v.run.Container, Previous: v.run.stage == previous, Timestamps: true}
}

func newReader(rs *Readers, request Request, r run) *reader {
	hadEnded := func(shown run) bool { return shown.Run == r.Run && shown.stage != running }
	isOld := request.Mode == IfGone || request.First && slices.ContainsFunc(runsOf(request.Host, request.Host), hadEnded)
	if request.Mode == IfGone {
		// A host pod can show a container as ended while it still runs.
		r.stage = running
	}
	return &reader{readers: rs, created: time.Now(), nudged: make(chan struct{}, 1), view: view{request: request, run: r}, isOld: isOld}
}

func (r *reader) look() view {
	r.readers.mu.Lock()
	defer r.readers.mu.Unlock()
	return r.view
}

func (r *reader) noteLine(at logs.Position) {
	if at.Latest > 0 && (r.earliest.IsZero() || at.Compare(r.earliest) < 0) {
		r.earliest = at
	}
}

func (r *reader) nudge() {
	select {
	case r.nudged <- struct{}{}:
	default:
	}
}

// awaitKeeping returns once no write is under way that began while the log was to be kept.
func (r *reader) awaitKeeping() {
	r.keeping.Lock()
	defer r.keeping.Unlock()
}

// refresh asks the remote what has become of the run. It returns the pod that has the name now, if any.
func (r *reader) refresh(ctx context.Context) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	v := r.look()
	live, err := r.readers.options.Remote.Pod(ctx, v.pod())
	switch {
	case err != nil:
	case live == nil || live.UID != v.request.Remote.UID:
		r.giveUp()
	default:
		r.readers.mu.Lock()
		defer r.readers.mu.Unlock()
		r.run = r.run.seenIn(live)
	}
	return live, err
}

// giveUp notes that the remote no longer has the log.
func (r *reader) giveUp() {
	r.readers.mu.Lock()
	defer r.readers.mu.Unlock()
	r.run.stage = gone
}
