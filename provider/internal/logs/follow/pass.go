package follow

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/logs"
)

const (
	// overlap is how far before a position a read begins. The kubelet leaves out every line from before that time,
	// and one that comes later in the log can be older, since stdout and stderr are stamped apart.
	overlap = 2 * time.Second
	// minLineSize is that of a timestamp, a space and a newline.
	minLineSize = 32
	// recordSize is where a runtime splits a long line. The kubelet's tailLines counts such records.
	recordSize = 16 << 10
	// A follower waits for the remote with a small buffer, and borrows a large one while more is there.
	smallBuffer = 2 << 10
	largeBuffer = 64 << 10
)

// scratch is the memory for one chunk of a stream.
type scratch struct {
	data  [largeBuffer]byte
	lines []logs.Line
	// positions[i] is that of the line before lines[i].
	positions []logs.Position
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// pass is one request for a log.
type pass struct {
	reader *reader
	// view is the one that the request was made from.
	view    view
	feeds   []*feed
	follows bool
	began   time.Time

	splitter splitter
	// position is that of the last whole line.
	position logs.Position
	// uncut is how many more records show that tailLines has left something out. It is 0 if that is no question.
	uncut int64
	// verified says that the stream is known to be of this run.
	verified bool
	// opened says that the remote has answered, and delivered that a sink has taken a line.
	opened, delivered bool

	// lastStamp is the last timestamp that has come. waitingSince is how long after began it started to wait for more, or -1.
	lastStamp, waitingSince atomic.Int64
}

func newPass(r *reader, v view, feeds []*feed, follows bool) *pass {
	p := &pass{reader: r, view: v, feeds: feeds, follows: follows, began: time.Now()}
	p.waitingSince.Store(-1)
	for _, f := range feeds {
		r.noteLine(f.position)
	}
	return p
}

// options ask for all that the hindmost feed lacks.
func (p *pass) options() *corev1.PodLogOptions {
	options := p.view.logOptions()
	options.Follow = p.follows
	hindmost := slices.MinFunc(p.feeds, func(a, b *feed) int { return a.position.Earliest().Compare(b.position.Earliest()) }).position
	if since := hindmost.Earliest().Add(-overlap).Truncate(time.Second); since.Unix() > 0 {
		options.SinceTime = &metav1.Time{Time: since}
	}
	if followsFromStart := p.follows && !p.view.request.Urgent; !followsFromStart && !hasFed(p.feeds, exportSink) {
		options.TailLines = new(p.reader.readers.options.KeptBytes/minLineSize + 1)
		if hindmost.IsZero() {
			p.uncut = *options.TailLines
		}
	}
	return options
}

// run reads the stream to its end, and returns what came after its last newline. stop ends ctx.
func (p *pass) run(ctx context.Context, stop context.CancelCauseFunc) (rest logs.Line, err error) {
	silence := time.AfterFunc(requestTimeout, func() { stop(errSilent) })
	defer silence.Stop()
	rs := p.reader.readers
	body, err := rs.options.Remote.Log(ctx, p.view.pod(), p.options())
	if err != nil {
		return logs.Line{}, cmp.Or(context.Cause(ctx), err)
	}
	defer body.Close()
	rs.nodes.answered(p.view.pod().Namespace, p.view.node())
	p.opened = true
	silence.Stop()
	small := make([]byte, smallBuffer)
	for more := false; err == nil; {
		if !p.follows {
			silence.Reset(requestTimeout)
		}
		more, err = p.readChunk(ctx, body, small, more)
	}
	rest, kubeletErr := withoutError(p.splitter.rest(), p.follows)
	if errors.Is(err, io.EOF) {
		return rest, kubeletErr
	}
	return rest, cmp.Or(context.Cause(ctx), err)
}

// readChunk reports whether it has filled its buffer, so that more is likely to be there.
func (p *pass) readChunk(ctx context.Context, body io.Reader, buffer []byte, expectsMore bool) (more bool, err error) {
	var s *scratch
	if expectsMore {
		s = scratches.Get().(*scratch)
		buffer = s.data[:]
	}
	before := time.Since(p.began)
	p.waitingSince.Store(int64(before))
	n, err := body.Read(buffer)
	p.waitingSince.Store(-1)
	for _, f := range p.feeds {
		f.delay = max(0, f.delay-(time.Since(p.began)-before))
	}
	if s == nil {
		s = scratches.Get().(*scratch)
	}
	defer scratches.Put(s)
	p.reader.readers.options.Metrics.Bytes.Add(float64(n))
	s.lines = p.splitter.split(buffer[:n], s.lines[:0])
	defer clear(s.lines)
	return n == len(buffer), cmp.Or(p.take(ctx, s), err)
}

// take gives each feed those of a chunk's lines that it lacks.
func (p *pass) take(ctx context.Context, s *scratch) (err error) {
	lines := s.lines
	if at := slices.IndexFunc(lines, isInotifyError); at >= 0 && p.follows {
		lines, err = lines[:at], errInotify
	}
	s.positions = append(s.positions[:0], p.position)
	wasUncut := p.uncut > 0
	for i, line := range lines {
		p.position = p.position.Next(line)
		s.positions = append(s.positions, p.position)
		lines[i] = p.withTime(line)
		p.uncut -= int64(1 + len(line.Text)/recordSize)
	}
	p.noteStamp(lines)
	for _, f := range p.feeds {
		if err := p.give(ctx, f, logs.Batch{Lines: lines, Position: p.position, Cut: wasUncut && p.uncut <= 0}, s.positions); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(p.feeds, isFed) {
		return errInterrupted
	}
	return err
}

// give passes on what a feed lacks of a batch. There is a gap unless the line before that is the one that the feed stands at.
func (p *pass) give(ctx context.Context, f *feed, batch logs.Batch, positions []logs.Position) error {
	known, isThere := slices.BinarySearchFunc(positions, f.position, logs.Position.Compare)
	joins := isThere && positions[known] == f.position
	// No other log has the same line at the same nanosecond.
	p.verified = p.verified || joins && f.position.Latest > 0
	if !isThere {
		known = max(known-1, 0)
	}
	if known == len(batch.Lines) || !isFed(f) {
		return nil
	}
	if err := p.verify(ctx, batch.Lines[0].Time); err != nil {
		return err
	}
	r, first := p.reader, positions[known+1]
	beginsLate := f.position.IsZero() && !r.earliest.IsZero() && first.Compare(r.earliest) > 0
	r.noteLine(first)
	batch.Lines, batch.Gap = batch.Lines[known:], !joins || beginsLate
	r.write(ctx, f, batch)
	p.delivered = p.delivered || f.position == p.position
	return nil
}

// withTime gives a line that has no timestamp the latest one.
func (p *pass) withTime(line logs.Line) logs.Line {
	switch {
	case !line.Time.IsZero():
	case p.position.Latest > 0:
		line.Time = time.Unix(0, p.position.Latest).UTC()
	default:
		line.Time = cmp.Or(p.view.run.started, p.began).UTC()
	}
	return line
}

func (p *pass) noteStamp(lines []logs.Line) {
	if rest := p.splitter.rest(); !rest.Time.IsZero() {
		p.lastStamp.Store(rest.Time.UnixNano())
	} else if len(lines) > 0 {
		p.lastStamp.Store(lines[len(lines)-1].Time.UnixNano())
	}
}

// quietFor returns how long the pass has been waiting for the remote.
func (p *pass) quietFor() time.Duration {
	if since := p.waitingSince.Load(); since >= 0 {
		return time.Since(p.began) - time.Duration(since)
	}
	return 0
}
