package workload

import (
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/farnode/farnode/provider/internal/marks"
)

// The steps here save requests. Leaving any of them out would break no promise.

// startPatience is how long after a copy's start farnode waits for the remote to speak of it.
const startPatience = 2 * time.Second

// justStarted reports whether the copy was started a moment ago, and if so has it looked at when that moment is over.
func (p *pass[T]) justStarted() bool {
	wait := startPatience - time.Since(p.memory.recall(p.host.GetUID()).started.at)
	if wait > 0 {
		p.queue.AddAfter(p.key, wait)
	}
	return wait > 0
}

// watchIsBehind reports whether the cache has yet to show the copy as farnode started it.
// Going on would read the copy live, or lift its gate a second time.
func (p *pass[T]) watchIsBehind() bool {
	var none T
	started := p.memory.recall(p.host.GetUID()).started.resourceVersion
	if started == "" {
		return false
	}
	if p.copy != none {
		if order, err := resourceversion.CompareResourceVersion(p.copy.GetResourceVersion(), started); err != nil || order >= 0 {
			// From now on, a copy that is missing has gone.
			p.memory.note(p.host.GetUID(), func(r *recollection) { r.started.resourceVersion = "" })
			return false
		}
	}
	return p.justStarted()
}

// catchUp takes the cache's host object if the pass would have decided the same for it. The host's
// scheduler writes to most pods while their copy is being made, which would fail the compare-and-swap.
func (p *pass[T]) catchUp() {
	var none T
	was, now := p.host, p.hosts.Get(p.key)
	if now == none || now.GetUID() != was.GetUID() || now.GetGeneration() != was.GetGeneration() || now.GetDeletionTimestamp() != nil ||
		now.GetAnnotations()[marks.RecordAnnotation] != was.GetAnnotations()[marks.RecordAnnotation] ||
		p.kind.outcome(now) != p.kind.outcome(was) || p.kind.ranOn(now) != p.kind.ranOn(was) {
		return
	}
	p.host = now
}
