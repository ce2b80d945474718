package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// unwatchedInterval paces the reads of a copy that no watch covers, as after a change of remote namespace.
const unwatchedInterval = 10 * time.Second

// errLater ends a pass that something else will start again.
var errLater = errors.New("not yet")

// pass is one look at one host object. Its host, record and copy follow the writes that it makes.
type pass[T cluster.Object] struct {
	*controller[T]
	ctx    context.Context // a pass lasts for one call
	key    types.NamespacedName
	host   T
	record marks.Record
	copy   T
	// foreign says that the host object is not this node's, or not yet.
	foreign bool
	// copyChanged is when the copy changed, if that is yet to be mirrored.
	copyChanged time.Time
}

func (c *controller[T]) reconcile(ctx context.Context, key types.NamespacedName) error {
	if c.hosts.State(key.Namespace).Pending() {
		return nil
	}
	var none T
	p := &pass[T]{controller: c, ctx: ctx, key: key, copyChanged: c.memory.takeChange(key), host: c.hosts.Get(key)}
	if p.host != none {
		p.record = c.recordOf(p.host, false)
	}
	sweepErr := p.sweep(p.pickCopy())
	if p.host == none {
		c.memory.wait(key, waiter{})
		return sweepErr
	}
	err := p.paced(func() error { return p.show(p.advance()) })
	// The object may have gone, or ended, while this pass took hold of things for it.
	if now := c.hosts.Get(key); now == none || now.GetUID() != p.host.GetUID() {
		c.memory.forget(p.host.GetUID())
		c.References.DropHolds(p.host.GetUID())
	} else if c.kind.isOver(now) {
		c.References.DropHolds(p.host.GetUID())
	}
	if errors.Is(err, errLater) {
		err = nil
	}
	if err != nil && !p.copyChanged.IsZero() {
		c.memory.copyChanged(key, p.copyChanged)
	}
	return cmp.Or(err, sweepErr)
}

// paced keeps the backoff of a workload that fails to get a copy and is written to at each attempt, as when
// the remote's words differ every time. The watch reports each write, which would start the next attempt at once.
func (p *pass[T]) paced(attempt func() error) error {
	last, version := p.memory.waiter(p.key), p.host.GetResourceVersion()
	if last.version == version && time.Now().Before(last.notBefore) {
		return fault.Wait(last.reason, "the last attempt has only just failed")
	}
	err := attempt()
	now := p.memory.waiter(p.key)
	if now.reason == last.reason && !p.record.HasCopy() && p.host.GetResourceVersion() != version {
		now.version, now.notBefore = p.host.GetResourceVersion(), time.Now().Add(rewritePause)
		p.memory.wait(p.key, now)
	}
	return err
}

// pickCopy sets the host object's copy from the cache, and returns all others that carry its name.
func (p *pass[T]) pickCopy() (strays []T) {
	var none T
	for _, copied := range p.copies.Indexed(p.key.String()) {
		switch {
		case p.host == none || !p.isOwn(copied):
			strays = append(strays, copied)
		case p.copy == none || p.kind.inspect(p.copy).gated:
			p.copy = copied
		}
	}
	return strays
}

// isOwn reports whether a copy is the host object's, or could become that.
func (p *pass[T]) isOwn(copied T) bool {
	if p.record.HasCopy() && copied.GetUID() != p.record.Copy.UID {
		return false
	}
	source, ours := p.sourceOf(copied)
	return ours && source == marks.SourceOf(p.host)
}

func (p *pass[T]) facts() facts {
	var none T
	f := facts{
		deleting: p.host.GetDeletionTimestamp() != nil, ended: p.kind.outcome(p.host) != kinds.Unfinished,
		recorded: p.record.HasCopy(), doubt: p.record.Intent || p.kind.ranOn(p.host) == p.Config.NodeName,
	}
	if p.copy != none {
		f.copy = new(p.kind.inspect(p.copy))
	}
	return f
}

func (p *pass[T]) advance() error {
	if owner := cmp.Or(p.record.Node, p.kind.ranOn(p.host)); owner != "" && owner != p.Config.NodeName {
		p.foreign = true
		return nil
	}
	f := p.facts()
	if untouched := f.copy == nil && !f.recorded && !f.doubt; untouched || f.ended && f.copy == nil {
		// Nothing here depends on the remote, so an outage holds up no deletion.
		if next := decide(f); next != forward {
			return p.take(next)
		}
		if p.record.Node == "" {
			if accepted, err := p.kind.accept(p.ctx, p.host); !accepted || err != nil {
				p.foreign = !accepted
				return err
			}
		}
	}
	if f.recorded && !f.deleting && marks.RecordOf(p.host).Copy != p.record.Copy {
		if _, err := p.writeRecord(p.record); err != nil {
			return err
		}
	}
	if err := p.remoteProblem(); err != nil && (!f.recorded || fault.As(err) == nil || fault.As(err).Reason != fault.MissingCRD) {
		return err
	}
	if p.watchIsBehind() {
		return errLater
	}
	if needsLiveRead(f) {
		if err := p.findLive(); err != nil {
			return err
		}
		f = p.facts()
	}
	return p.take(decide(f))
}

func (p *pass[T]) take(next step) error {
	switch next {
	case forward:
		return p.forward()
	case start:
		return p.start()
	case follow:
		for _, reason := range p.References.Stale(p.host.GetUID()) {
			p.Events.Warn(p.host, "StaleReference", reason)
		}
		return cmp.Or(p.kind.mirror(p), p.kind.send(p))
	case settle:
		return p.settle()
	case lose:
		return p.lose()
	case discard:
		return p.discard(p.copy)
	case stop:
		return p.stop()
	case finish:
		return p.kind.finish(p)
	default:
		return nil
	}
}

func (p *pass[T]) remoteNamespace() string { return p.Rules().Namespace(p.key.Namespace) }

// remoteProblemIn says why copies of the kind cannot be followed in a remote namespace.
func (c *controller[T]) remoteProblemIn(namespace string) error {
	if err := c.Node.Health.Problem(); err != nil {
		return err
	}
	c.watchRemote(namespace)
	switch state := c.copies.State(namespace); {
	case state.Pending() && slices.Contains(c.Remote.Scopes(), c.Remote.Scope(namespace)):
		return errLater
	case apierrors.IsNotFound(state.Err) && c.remote.GVR.Group != "":
		return fault.Wait(fault.MissingCRD, "remote %q does not serve %s in version %s; install its CRD and operator there",
			c.Remote.Name, c.remote.Resource(), c.remote.GVR.Version)
	case state.Err != nil:
		return waitOnly(c.Remote.Fault(state.Err, "watching", c.remote.Resource(), c.Remote.Scope(namespace)))
	}
	return nil
}

func (p *pass[T]) remoteProblem() error { return p.remoteProblemIn(p.remoteNamespace()) }

// findLive asks the remote itself for the host object's copy.
func (p *pass[T]) findLive() error {
	var none T
	namespace, names := p.record.Copy.Namespace, []string{p.record.Copy.Name}
	if !p.record.HasCopy() {
		namespace, names = p.remoteNamespace(), p.kind.copyNames(marks.SourceOf(p.host))
	}
	for _, name := range names {
		found, err := p.remote.Live(p.ctx, namespace, name)
		if err != nil {
			return waitOnly(p.Remote.Fault(err, "reading", p.remote.Resource(), namespace))
		}
		if found != none && p.isOwn(found) {
			p.copy = found
			p.queue.AddAfter(p.key, unwatchedInterval)
			return nil
		}
	}
	return nil
}

// waitOnly is for a request that says nothing about the workload, so that no answer to it may end one.
func waitOnly(err error) error {
	if f := fault.As(err); f != nil && f.Terminal {
		return fault.Wait(fault.RemoteError, "%s", f.Message)
	}
	return err
}

// hostFault shows a refusal by the host on the object, where its owner can see it.
func hostFault(doing string, err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fmt.Errorf("%w (%w)", fault.Wait(fault.HostError, "farnode cannot %s the host: %v", doing, err), err)
	}
	if apierrors.IsNotFound(err) {
		return errLater
	}
	return err
}
