package workload

import (
	"fmt"
	"slices"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// sweep discards the copies that no host object wants, once the host itself has said so.
func (r *reconcile[T]) sweep(strays []T) result {
	strays = slices.DeleteFunc(strays, func(copied T) bool {
		deletion := deletionOf(copied)
		r.recheckAfter(deletion.recheck)
		return !deletion.needsDelete() && !slices.Contains(copied.GetFinalizers(), marks.Finalizer)
	})
	if len(strays) == 0 {
		return done
	}
	if r.Health.Problem() != nil {
		return waitFor(fault.RemoteUnreachable)
	}
	live, err := r.hostAPI.Live(r.ctx, r.key.Namespace, r.key.Name)
	if err != nil {
		return resultOf(fmt.Errorf("reading the source of a copy on the host: %w", err))
	}
	for _, copied := range strays {
		source, _ := r.sourceOf(copied)
		if !isNil(live) && mayBeCopyOf(marks.SourceOf(live), marks.RecordOf(live), source, copied.GetUID()) {
			continue
		}
		stray := &reconcile[T]{controller: r.controller, ctx: r.ctx, key: r.key, copy: copied}
		if discarded := stray.takeAll(discardSteps(r.kind.reader.ReadCopy(copied))); !discarded.isDone() {
			return discarded
		}
	}
	return done
}
