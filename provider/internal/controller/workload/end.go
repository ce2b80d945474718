package workload

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// settle keeps the details current, such as the counts that an operator writes after the end, but never another outcome.
func (p *pass[T]) settle() error {
	outcome := p.kind.outcome(p.copy)
	if outcome == kinds.Unfinished && !p.kind.outlives() {
		return p.discard(p.copy)
	}
	if outcome == kinds.Unfinished && !p.kind.isOver(p.host) {
		p.Events.Warn(p.host, fault.HostOperator, fmt.Sprintf(
			"the host's own operator has ended this job, but on remote %q its copy runs on; delete the job to stop that", p.Remote.Name))
	}
	if err := p.release(p.copy); err != nil {
		return err
	}
	if outcome == p.kind.outcome(p.host) && p.copy.GetDeletionTimestamp() == nil {
		return p.kind.mirror(p)
	}
	return nil
}

// lose records the loss. The next pass releases the copy, if there is one.
func (p *pass[T]) lose() error {
	var none T
	message := fmt.Sprintf("its copy on remote %q was deleted before it ended", p.Remote.Name)
	if p.copy == none {
		message = fmt.Sprintf("its copy on remote %q is gone, and how it ended is not known", p.Remote.Name)
	}
	if err := p.kind.lose(p, message); err != nil {
		return err
	}
	p.Events.Warn(p.host, "Lost", message)
	return nil
}

// stop deletes the copy with the host's grace period, and keeps mirroring until it has stopped.
func (p *pass[T]) stop() error {
	grace, have := p.host.GetDeletionGracePeriodSeconds(), p.copy.GetDeletionGracePeriodSeconds()
	f := p.kind.inspect(p.copy)
	if p.record.HasCopy() && !f.gated && p.kind.outcome(p.host) == kinds.Unfinished && (!f.interrupted || !p.kind.outlives()) {
		// A status that the host will never accept must not keep the copy running.
		if err := p.kind.mirror(p); err != nil && !apierrors.IsInvalid(err) {
			return err
		}
	}
	if f.stopped {
		if err := p.release(p.copy); err != nil {
			return err
		}
	}
	if p.copy.GetDeletionTimestamp() == nil || grace != nil && have != nil && *grace < *have || p.halfDeleted(p.copy) {
		return p.deleteCopy(p.copy, grace)
	}
	return nil
}

// sweep deletes the copies that no host object wants, once the host itself has said so.
func (p *pass[T]) sweep(strays []T) error {
	var none T
	strays = slices.DeleteFunc(strays, func(copied T) bool {
		return copied.GetDeletionTimestamp() != nil && !slices.Contains(copied.GetFinalizers(), marks.Finalizer) && !p.halfDeleted(copied)
	})
	if len(strays) == 0 || p.Node.Health.Problem() != nil {
		return nil
	}
	live, err := p.controller.host.Live(p.ctx, p.key.Namespace, p.key.Name)
	if err != nil {
		return fmt.Errorf("reading the source of a copy on the host: %w", err)
	}
	for _, copied := range strays {
		if source, _ := p.sourceOf(copied); live != none && live.GetUID() == source.UID {
			if record := marks.RecordOf(live); !record.HasCopy() || record.Copy.UID == copied.GetUID() {
				continue
			}
		}
		if err := p.discard(copied); err != nil {
			return err
		}
	}
	return nil
}

// discard deletes before it releases, so that the name stays taken until the copy can no longer run on.
func (p *pass[T]) discard(copied T) error {
	if copied.GetDeletionTimestamp() == nil || p.halfDeleted(copied) {
		if err := p.deleteCopy(copied, nil); err != nil {
			return err
		}
	}
	return p.release(copied)
}

func (p *pass[T]) deleteCopy(copied T, graceSeconds *int64) error {
	return waitOnly(p.Remote.Fault(p.remote.Delete(p.ctx, copied, graceSeconds), "deleting", p.remote.Resource(), copied.GetNamespace()))
}

// release takes farnode's finalizer off a copy, and nobody else's.
func (p *pass[T]) release(copied T) error {
	patch := marks.RemoveFinalizer(copied)
	if patch == nil {
		return nil
	}
	released, err := p.remote.Patch(p.ctx, copied, types.JSONPatchType, patch)
	switch {
	case err == nil:
		p.copies.Observe(released)
		return nil
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsInvalid(err) && p.queue.NumRequeues(p.key) < 3:
		// A test failed, which most often means that the cache is behind.
		return apierrors.NewConflict(p.remote.GVR.GroupResource(), copied.GetName(), err)
	default:
		return waitOnly(p.Remote.Fault(err, "releasing", p.remote.Resource(), copied.GetNamespace()))
	}
}
