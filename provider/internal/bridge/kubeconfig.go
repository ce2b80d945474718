package bridge

import (
	"context"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/filewatch"
)

// followKubeconfig puts each change of the remote's kubeconfig in force, until ctx ends.
// A rejected one is retried, because the remote may only have been out of reach.
func (b *bridge) followKubeconfig(ctx context.Context) {
	watcher := filewatch.Watcher{Files: b.remote.Files, OnChange: b.reloadKubeconfig, OnError: b.reportRejectedKubeconfig}
	watcher.Run(ctx)
}

func (b *bridge) reloadKubeconfig(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	before := b.remote.Fingerprint()
	changed, err := b.remote.Reload(ctx, func(ctx context.Context, candidate *cluster.Remote) error {
		return b.guard.Check(ctx, candidate, false)
	})
	if b.remote.Fingerprint() != before {
		// It may be another cluster, where the cached anchors and the watches' versions mean nothing.
		b.endTerm(errRemoteChanged)
	}
	b.progress.kubeconfigErr.Store(&err)
	if changed {
		b.log.Info("the remote's changed kubeconfig is in use")
	}
	return err
}

func (b *bridge) reportRejectedKubeconfig(err error) {
	b.log.WithError(err).Warn("the remote's kubeconfig has changed but cannot be used; the last good one stays in force")
	if t := b.term.Load(); t != nil && t.node.Object() != nil {
		t.events.Warn(t.node.Object(), "KubeconfigRejected", "the remote's changed kubeconfig cannot be used: "+err.Error())
	}
}
