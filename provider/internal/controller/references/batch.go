package references

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// atOnce is how many of one workload's references are read or sent at a time. So up to that many cost one round trip together.
const atOnce = 32

const anchorTimeout = 10 * time.Second

// Batch is all that one workload needs, read from the host and not yet sent.
type Batch struct {
	workload Holder
	refs     []marks.Reference
	contents map[copyKey]*content
}

// Read says why a workload cannot start, or returns what to Send once nothing else stands in its way.
func (c *Controller) Read(ctx context.Context, workload Holder, needs []translate.Need) (Batch, error) {
	batch := Batch{workload, translate.References(needs), map[copyKey]*content{}}
	c.hold(workload, batch.refs, false)
	// New watches would compete with the reads. Their first lists bring any change in between.
	defer c.watchSources(workload.UID)
	contents := make([]*content, len(needs))
	err := eachAtOnce(needs, func(i int, need translate.Need) (err error) {
		if contents[i], err = c.read(ctx, workload.Namespace, need); err != nil || contents[i] == nil {
			return err
		}
		return c.checkForHostTokens(ctx, need.Reference, contents[i])
	})
	if err != nil {
		return Batch{}, err
	}
	for i, need := range needs {
		if contents[i] != nil {
			batch.contents[c.keyOf(workload, need.Reference)] = contents[i]
		}
	}
	c.prepareAnchor(batch)
	return batch, nil
}

// prepareAnchor has the anchor list the batch's kinds while the remote is asked about the workload. Send meets any error again.
func (c *Controller) prepareAnchor(batch Batch) {
	namespace, lacking := batch.workload.RemoteNamespace, sets.New[string]()
	for key := range batch.contents {
		if resource := c.stores[key.kind].resource; !anchor.Lists(c.options.Anchors.ForNamespace(namespace), resource) {
			lacking.Insert(resource)
		}
	}
	for resource := range lacking {
		go func() {
			ctx, cancel := context.WithTimeout(c.ctx, anchorTimeout)
			defer cancel()
			_, _ = c.options.Anchors.Ensure(ctx, namespace, resource)
		}()
	}
}

// Send holds a batch's copies, and puts them on the remote.
func (c *Controller) Send(ctx context.Context, batch Batch) error {
	c.hold(batch.workload, batch.refs, true)
	c.watchSources(batch.workload.UID)
	return eachAtOnce(batch.refs, func(_ int, ref marks.Reference) error {
		key := c.keyOf(batch.workload, ref)
		return c.send(ctx, key, batch.contents[key])
	})
}

// send takes nil for a source that had no content to send.
func (c *Controller) send(ctx context.Context, key copyKey, source *content) error {
	e := c.lock(key)
	defer e.writing.Unlock()
	if source != nil {
		// Waiting would not end a contest with the remote.
		if err := c.write(ctx, key, e, source); err != nil && !isContested(err) {
			return err
		}
	}
	if c.changedSince(e, source) {
		c.queue.Add(key)
	}
	return nil
}

// changedSince reports whether the source may no longer be what was read, which is nil if it had no content to send.
// Nothing was sent for a change that came while no holder used the copy.
func (c *Controller) changedSince(e *entry, read *content) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if read == nil {
		return e.sourceRevision != ""
	}
	return e.sourceRevision != read.revision()
}

// eachAtOnce returns the error of the first item that has one, so that a workload's reason to wait is the same at each try.
func eachAtOnce[T any](items []T, do func(i int, item T) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			// The queue keeps a panic to its own workload only in the worker's goroutine.
			defer func() {
				if cause := recover(); cause != nil {
					errs[i] = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			errs[i] = do(i, item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return cmp.Or(errs...)
}
