package follow

import (
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// statusLag is how long a kubelet may take to tell its API server of a restart.
	statusLag = time.Second
	// maxProbe is more than a record with its timestamp.
	maxProbe = 2 * recordSize
)

// verify makes sure that the stream is this run's log. A request names only a pod and a container, and that pod's name
// may have passed to a stranger's, or the container have been restarted. first is the time of the first line, if there is one.
func (p *pass) verify(ctx context.Context, first time.Time) error {
	if p.verified {
		return nil
	}
	asked := p.view.run
	live, err := p.reader.refresh(ctx)
	couldBeLater := asked.stage != running && (first.IsZero() || !first.Before(asked.finished))
	if live != nil && couldBeLater && mayRestart(live, asked.Container) && !asked.servesAnother(live) {
		if err = sleep(ctx, statusLag); err == nil {
			live, err = p.reader.refresh(ctx)
		}
	}
	if err != nil {
		return err
	}
	if live != nil && asked.servesAnother(live) {
		// To read it again may be too late, since a kubelet removes a run's log as soon as the next run ends.
		if isRestart := live.UID == p.view.request.Remote.UID; !isRestart || !p.precedesLaterRun(ctx, first) {
			return errInterrupted
		}
	}
	p.verified = true
	return nil
}

// precedesLaterRun reports whether a line is older than all of the log that the pass's request gets now.
func (p *pass) precedesLaterRun(ctx context.Context, at time.Time) bool {
	options := p.view.logOptions()
	options.LimitBytes = new(int64(maxStamp))
	beginning, err := p.reader.peek(ctx, p.view, options)
	if err != nil || at.IsZero() {
		return false
	}
	return len(beginning) == 0 || at.Before(parseLine(beginning).Time)
}

// probe returns the log's last record. That costs the kubelet little, while any other read has it parse the whole file.
func (r *reader) probe(ctx context.Context, v view) (record []byte, err error) {
	options := v.logOptions()
	options.TailLines = new(int64(1))
	return r.peek(ctx, v, options)
}

// peek returns the beginning of what the remote sends.
func (r *reader) peek(ctx context.Context, v view, options *corev1.PodLogOptions) (record []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := r.readers.options.Remote.Log(ctx, v.pod(), options)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	r.readers.nodes.answered(v.pod().Namespace, v.node())
	if record, err = io.ReadAll(io.LimitReader(body, maxProbe)); err != nil {
		return nil, err
	}
	if line := parseLine(record); len(record) > 0 && record[len(record)-1] != '\n' {
		_, err = withoutError(line, false)
	}
	return record, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
