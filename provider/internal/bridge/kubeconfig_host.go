package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/filewatch"
	"github.com/farnode/farnode/provider/internal/marks"
)

// followHostKubeconfig is followKubeconfig for the host's.
func (b *bridge) followHostKubeconfig(ctx context.Context) {
	watcher := filewatch.Watcher{Files: b.host.Files, OnChange: b.reloadHostKubeconfig, OnError: func(err error) {
		b.warnOnNode("KubeconfigRejected", "the host's changed kubeconfig cannot be used, and the last good one stays in force: "+err.Error())
	}}
	watcher.Run(ctx)
}

func (b *bridge) reloadHostKubeconfig(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	before := b.host.Account()
	changed, err := b.host.Reload(ctx, b.checkSameHost)
	if changed {
		b.log.Info("the host's new kubeconfig is in use")
	}
	if changed && b.host.Account() != before {
		// The policies and the webhook hold only while the account that they name has its rights.
		b.resyncWebhook()
		if t := b.term.Load(); t != nil {
			t.policies.Resync()
		}
	}
	return err
}

// checkSameHost refuses another cluster, where every copy would seem to have lost its source, and a user who could not lead.
func (b *bridge) checkSameHost(ctx context.Context, candidate *cluster.Host) error {
	id, err := candidate.ID(ctx)
	if err != nil {
		return err
	}
	if b.owner.Host != "" && id != b.owner.Host {
		return errors.New("it leads to another cluster")
	}
	_, err = candidate.Unthrottled.CoordinationV1().Leases(b.config.Host.LeaseNamespace).
		Get(ctx, marks.LeaderLease(b.config.NodeName), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the leader's lease on the host: %w", err)
	}
	return nil
}

// reportHostPlugin logs that the host's exec plugin fails. The Node can say so only afterwards, when farnode can write it again.
func (b *bridge) reportHostPlugin(ctx context.Context) {
	var last, unreported error
	wait.UntilWithContext(ctx, func(context.Context) {
		isOver, failure := b.host.LastPluginFailure()
		if failure != nil && !errors.Is(failure, last) {
			if unreported == nil || unreported.Error() != failure.Error() {
				b.log.WithError(failure).Warn("farnode has no credentials for the host, and keeps trying")
			}
			last, unreported = failure, failure
		}
		if t := b.term.Load(); unreported != nil && isOver && t != nil && t.node.Registered() {
			b.warnOnNode("CredentialPlugin", "farnode could not reach the host for a time, as "+unreported.Error())
			unreported = nil
		}
	}, time.Second)
}
