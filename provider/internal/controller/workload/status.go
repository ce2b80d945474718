package workload

import (
	"encoding/json"
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// rewritePause paces a contest with somebody else who writes the same status.
const rewritePause = 2 * time.Second

// show puts a fault where the workload's owner will look: in an event and, until it has a copy, in its status.
// It returns what is left to try again.
func (p *pass[T]) show(err error) error {
	var none T
	f := fault.As(err)
	if f == nil {
		p.memory.wait(p.key, waiter{})
		return err
	}
	p.memory.wait(p.key, waiter{reason: f.Reason, created: p.host.GetCreationTimestamp().Time})
	now := p.facts()
	mirrors := now.recorded && !p.kind.needsStatus(p.host, f)
	// The node speaks for all that runs there, and every object is looked at when the outage ends.
	if f.Reason == fault.RemoteUnreachable {
		if err = nil; mirrors && !now.deleting {
			return nil
		}
	}
	p.Events.Warn(p.host, f.Reason, f.Message)
	if mirrors || now.ended || now.deleting || p.kind.ranOn(p.host) != "" {
		return err
	}
	next := p.kind.waiting(p.host, f)
	if f.Terminal && !p.foreign {
		if failed := p.kind.failed(p.host, f); failed != none {
			next, err = failed, nil
		}
	}
	if f.Reason == fault.NotForwarded {
		err = nil
	}
	if next == none {
		return err
	}
	if writeErr := p.writeStatus(next, marks.Manager); writeErr != nil {
		return writeErr
	}
	return err
}

// writeStatus writes next's status unless the host has it, or has pruned it from the last such write.
func (p *pass[T]) writeStatus(next T, manager string) error {
	if p.kind.sameStatus(p.host, next) {
		return nil
	}
	version := next.GetResourceVersion()
	next.SetResourceVersion("")
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	next.SetResourceVersion(version)
	digest := marks.Digest(16, string(data))
	if last := p.memory.recall(p.host.GetUID()).written; last.digest == digest {
		if last.resourceVersion == version {
			return nil
		}
		if pause := rewritePause - time.Since(last.at); pause > 0 && p.kind.outcome(next) == kinds.Unfinished {
			p.queue.AddAfter(p.key, pause)
			return nil
		}
	}
	host, err := p.controller.host.UpdateStatus(p.ctx, next, manager)
	if err != nil {
		return hostFault("write its status on", err)
	}
	was := p.kind.outcome(p.host)
	p.host = p.hosts.Observe(host)
	p.noteWritten(was, manager != marks.Manager)
	p.memory.note(host.GetUID(), func(r *recollection) { r.written = written{digest, host.GetResourceVersion(), time.Now()} })
	return nil
}
