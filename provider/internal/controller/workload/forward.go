package workload

import (
	"context"
	"strings"
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// forward takes a host object from no recorded copy to a running one. It can be cut off after any write.
func (p *pass[T]) forward() error {
	var none T
	plan, planErr := p.kind.translate(p.ctx, p.host)
	record := p.record.With(translate.References(plan.Needs)...)
	if p.copy != none && !p.kind.inspect(p.copy).gated {
		// It runs already, so it is recorded whatever the config would say of it now.
		return p.recordCopy(record)
	}
	if planErr == nil && p.record.Node != "" {
		// An object with a record has skipped accept.
		planErr = p.Policy.Admits(p.ctx, p.key.Namespace)
	}
	if planErr != nil && p.copy == none && p.record.Node == "" && !fault.IsTerminal(planErr) {
		return planErr
	}
	if err := p.kind.claim(p, record); err != nil {
		p.foreign = p.record.Node == ""
		return err
	}
	if planErr != nil {
		return p.unlessCreated(planErr)
	}
	if err := p.prepareRemote(plan); err != nil {
		return p.unlessCreated(err)
	}
	p.catchUp()
	if err := p.recordCopy(record); err != nil {
		return err
	}
	if len(plan.Notes) > 0 {
		p.Events.Note(p.host, "Translated", strings.Join(plan.Notes, "; "))
	}
	return p.start()
}

func (p *pass[T]) start() error {
	err := p.kind.start(p)
	if err == nil {
		p.memory.note(p.host.GetUID(), func(r *recollection) {
			r.started = written{resourceVersion: p.copy.GetResourceVersion(), at: time.Now()}
		})
		p.noteForwarded()
	}
	return err
}

func (p *pass[T]) prepareRemote(plan translate.Copy[T]) error {
	var none T
	anchor, err := p.Anchors.Ensure(p.ctx, p.remoteNamespace(), p.remote.Resource())
	if err != nil {
		return waitOnly(err)
	}
	if err := p.References.Ensure(p.ctx, marks.SourceOf(p.host), plan.Needs, p.waker(p.key)); err != nil {
		return err
	}
	if p.copy == none {
		p.copy, err = p.kind.create(p, plan.Object, anchor)
	}
	return err
}

// unlessCreated keeps a refusal from ending a workload whose copy an earlier attempt made and the cache has yet to show.
func (p *pass[T]) unlessCreated(refusal error) error {
	var none T
	if !fault.IsTerminal(refusal) || p.copy != none {
		return refusal
	}
	if err := p.findLive(); err != nil {
		return err
	}
	if p.copy != none && !p.kind.inspect(p.copy).gated {
		return p.recordCopy(p.record)
	}
	return refusal
}

func (p *pass[T]) recordCopy(record marks.Record) error {
	record.Intent = false
	record.Copy = marks.Copy{Namespace: p.copy.GetNamespace(), Name: p.copy.GetName(), UID: p.copy.GetUID()}
	_, err := p.writeRecord(record)
	return err
}

// need puts more references on record and on the remote, for a change to a running workload.
func (p *pass[T]) need(needs []translate.Need) error {
	if _, err := p.writeRecord(p.record.With(translate.References(needs)...)); err != nil {
		return err
	}
	return p.References.Ensure(p.ctx, marks.SourceOf(p.host), needs, p.waker(p.key))
}

// holder returns whatever has a name on the remote after a create was told that it exists. It is errLater if nothing has.
func (p *pass[T]) holder(ctx context.Context, copied T) (T, error) {
	var none T
	found, err := p.remote.Live(ctx, copied.GetNamespace(), copied.GetName())
	if err != nil {
		return none, waitOnly(p.Remote.Fault(err, "reading", p.remote.Resource(), copied.GetNamespace()))
	}
	if found == none {
		p.queue.AddRateLimited(p.key)
		return none, errLater
	}
	return found, nil
}

// once sends a change unless the remote has refused it before. A refusal ends only the change, not the workload.
func (p *pass[T]) once(change string, send func() error) error {
	digest := marks.Digest(16, change)
	if p.memory.recall(p.host.GetUID()).refused.Has(digest) {
		return nil
	}
	err := send()
	if !fault.IsTerminal(err) {
		return err
	}
	p.memory.note(p.host.GetUID(), func(r *recollection) { r.refused = r.refused.Clone().Insert(digest) })
	p.Events.Warn(p.host, "ChangeRefused", "a change did not reach the copy: "+err.Error())
	return nil
}
