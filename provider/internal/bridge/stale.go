package bridge

import (
	"context"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/farnode/farnode/provider/internal/controller/node"
)

// reportSilentWatches counts the watches that go silent, and tells of the host's on the Node. The remote's are part of its health.
func (b *bridge) reportSilentWatches(ctx context.Context) {
	onHost, onRemote := b.metrics.SilentWatches.WithLabelValues("host"), b.metrics.SilentWatches.WithLabelValues("remote")
	b.remote.OnSilentWatch(ctx, func(string) { onRemote.Inc() })
	b.host.OnSilentWatch(ctx, func(resource string) {
		onHost.Inc()
		b.warnOnNode("SilentWatch", node.SilentWatchMessage(resource))
	})
}

func (b *bridge) followRemoteRevision(ctx context.Context) {
	b.remote.FollowRevision(ctx, func() {
		b.warnOnNode("RolledBack", "the remote has gone back to an earlier state, as after a restore of its etcd; farnode reads it all again")
	})
}

// noticeRestore starts a new term if the host has gone back in time. The lease is renewed every second, so any
// snapshot has an older one. Most restores take so long that the term has ended anyway.
func (e *elector) noticeRestore(read *resourcelock.LeaderElectionRecord) {
	if written := e.written.Load(); written != nil && undoes(read, written) {
		e.bridge.log.Warn("the host has gone back to an earlier state, as after a restore of its etcd; farnode reads it all again")
		e.bridge.endTerm(errReconfigured)
	}
}

// undoes reports whether a lease is from before one that the same replica wrote. The host stores whole microseconds.
func undoes(read, written *resourcelock.LeaderElectionRecord) bool {
	return read.HolderIdentity == written.HolderIdentity && read.RenewTime.Time.Before(written.RenewTime.Truncate(time.Microsecond))
}
