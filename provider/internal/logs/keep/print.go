package keep

import (
	"bufio"
	"io"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/logs"
)

// timestampLayout is a kubelet's, with the space that follows.
const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00 "

const (
	noticeCut     = "[farnode: this log is cut; earlier lines were not kept]\n"
	noticeGap     = "[farnode: lines may be missing here; the remote no longer had them]\n"
	noticeLost    = "[farnode: lines are missing here; farnode's disk was full or failed]\n"
	noticeUnended = "[farnode: this may not be the whole log; the rest cannot be read from the remote]\n"
)

// printer applies the options in a kubelet's order: the tail, then the time, then timestamps, then the limit on bytes.
type printer struct {
	out        *bufio.Writer
	timestamps bool
	since      time.Time
	// skip counts the lines before the tail. Below zero, the tail reaches back beyond the next line.
	skip int64
	// room counts the bytes that may still be printed.
	room int64
	err  error

	// pending says why lines are missing before the next.
	pending flags
	// at is the time of the last line that was seen.
	at time.Time
	// inLine says that the last line of the tail had no newline, and inOutput the same of the output.
	inLine, inOutput bool
	stamp            []byte
}

func newPrinter(w io.Writer, o *corev1.PodLogOptions, now, written time.Time) *printer {
	p := &printer{out: bufio.NewWriterSize(w, 32<<10), timestamps: o.Timestamps, skip: -1, room: math.MaxInt64, at: written.UTC()}
	if o.LimitBytes != nil {
		p.room = max(*o.LimitBytes, 0)
	}
	if o.SinceSeconds != nil {
		p.since = now.Add(-time.Duration(*o.SinceSeconds) * time.Second)
	}
	if o.SinceTime != nil && o.SinceTime.After(p.since) {
		p.since = o.SinceTime.Time
	}
	return p
}

func (p *printer) isDone() bool { return p.room == 0 || p.err != nil }

// missing notes that lines are missing before the next, if the flags say so.
func (p *printer) missing(f flags) { p.pending |= f & flagsMissing }

func (p *printer) line(line logs.Line) {
	p.at = line.Time
	isRecent := !line.Time.Before(p.since)
	if p.skip < 0 && isRecent {
		p.printPending()
	}
	p.pending = 0
	if p.skip--; p.skip >= 0 {
		return
	}
	if isRecent {
		p.print(line.Text, !p.inLine)
	}
	p.inLine = !endsLine(line.Text)
}

// finish always tells of a missing end, since any tail and any time might have had those lines.
func (p *printer) finish(ended bool) error {
	p.printPending()
	if !ended {
		p.notice(noticeUnended)
	}
	return p.out.Flush()
}

func (p *printer) printPending() {
	if p.pending&flagCut != 0 {
		p.notice(noticeCut)
	}
	if p.pending&flagGap != 0 {
		p.notice(noticeGap)
	}
	if p.pending&flagLost != 0 {
		p.notice(noticeLost)
	}
}

// notice prints a line of its own, with a timestamp if the others have one, so that a parser of the output goes on.
func (p *printer) notice(text string) {
	if p.inOutput {
		p.write([]byte("\n"))
	}
	p.print([]byte(text), true)
	p.inLine = false
}

func (p *printer) print(text []byte, beginsLine bool) {
	if p.timestamps && beginsLine {
		p.stamp = p.at.AppendFormat(p.stamp[:0], timestampLayout)
		p.write(p.stamp)
	}
	p.write(text)
	p.inOutput = !endsLine(text)
}

func (p *printer) write(data []byte) {
	data = data[:min(int64(len(data)), p.room)]
	p.room -= int64(len(data))
	_, p.err = p.out.Write(data)
}

func endsLine(text []byte) bool { return len(text) == 0 || text[len(text)-1] == '\n' }
