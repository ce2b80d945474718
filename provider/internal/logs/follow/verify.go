package follow

import (
	"context"
	"io"
	"time"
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
	switch {
	case err != nil:
		return err
	case live != nil && asked.servesAnother(live):
		return errInterrupted
	}
	p.verified = true
	return nil
}

// probe returns the log's last record. That costs the kubelet little, while any other read has it parse the whole file.
func (r *reader) probe(ctx context.Context, v view) (record []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := v.logOptions()
	options.TailLines = new(int64(1))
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
