package bridge

import "github.com/farnode/farnode/provider/internal/controller/finished"

// wireFinished has finished copies give way in the remote's quota.
func (b *bridge) wireFinished(t *term, l leadership) {
	t.add("FinishedCopy", finished.New(finished.Options{
		Lease: l.lease, Remote: b.remote, Node: t.node, Waitlist: t.waitlist, Index: b.index,
		Events: t.events, Deleted: b.metrics.FinishedCopiesDeleted, LogIsRead: t.logs.IsKept,
		LogStoreWorks: func() bool { return b.logStore != nil && b.logStore.Problem() == nil },
		Synced: func(namespace string) bool {
			return t.health.Problem() == nil && t.workloadsAreListed() && t.pods.SeesCopiesIn(namespace)
		},
	}))
}
