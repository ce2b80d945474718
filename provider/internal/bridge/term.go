package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/binder"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	logscontroller "github.com/farnode/farnode/provider/internal/controller/logs"
	"github.com/farnode/farnode/provider/internal/controller/networkpolicies"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/policies"
	"github.com/farnode/farnode/provider/internal/controller/relays"
	"github.com/farnode/farnode/provider/internal/controller/usage"
	"github.com/farnode/farnode/provider/internal/controller/volumes"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/logs/follow"
	"github.com/farnode/farnode/provider/internal/network/gateway"
)

// term is one spell as the leader. Each starts from empty caches, so nothing stale outlives a lost lease.
type term struct {
	node          *node.Node
	health        *node.Health
	events        *events.Recorder
	anchors       *anchor.Anchors
	inUse         *inuse.Controller
	hostPods      *cluster.Cache[*corev1.Pod]
	hostPolicies  *cluster.Cache[*networkingv1.NetworkPolicy]
	hostResources []workload.HostResources
	pods          *workload.Pods
	resources     []*workload.Resources
	binder        *binder.Binder
	waitlist      *waitlist.Waitlist
	usage         *usage.Controller
	logs          *logscontroller.Controller
	// volumes is nil without volumes.provision.
	volumes *volumes.Controller
	// pool is the name of the node's, or "".
	pool string
	// relays and relayRoutes are nil with the network off.
	relays      *relays.Controller
	relayRoutes networkpolicies.Relays
	policies    *policies.Controller
	// controllers are all that have a queue.
	controllers []namedController
	end         context.CancelCauseFunc
}

// leadership is what the terms of one leader share.
type leadership struct {
	lease      guard.Lease
	gateway    *gateway.Gateway
	logReaders *follow.Readers
}

func (t *term) add(kind string, c controller) {
	t.controllers = append(t.controllers, namedController{kind, c})
}

// workloadsAreListed reports whether all that takes room on the node has been seen.
func (t *term) workloadsAreListed() bool {
	isPending := func(hosts workload.HostResources) bool { return hosts.Cache.State(metav1.NamespaceAll).Pending() }
	return t.hostPods.State(metav1.NamespaceAll).Listed && !slices.ContainsFunc(t.hostResources, isPending)
}

// workloadsAreQueued reports whether any workload waits for a worker.
func (t *term) workloadsAreQueued() bool {
	hasQueue := func(r *workload.Resources) bool { return r.Depth() > 0 }
	return t.pods.Depth()+t.binder.Depth() > 0 || slices.ContainsFunc(t.resources, hasQueue)
}

type controller interface {
	Run(context.Context, logrus.FieldLogger)
	Depth() int
}

type namedController struct {
	kind string
	controller
}

var (
	errRemoteChanged = errors.New("the remote has another address or CA")
	errSuperseded    = errors.New("another replica holds the lease")
	// errReconfigured ends a term so that the next can start from a changed config. The lease is kept.
	errReconfigured = errors.New("the config has changed")
)

func (b *bridge) endTerm(cause error) {
	if t := b.term.Load(); t != nil {
		t.end(cause)
	}
}

// lead serves one term after another, for as long as only a changed config ends them.
func (b *bridge) lead(ctx context.Context, lease guard.Lease) error {
	b.log.Info("leading")
	b.leadWebhook(ctx)
	defer b.index.Clear()
	defer b.startExporter(ctx, lease)()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go b.leadLogStore(ctx, lease)
	logReaders, stopReading := b.startLogReaders(ctx)
	defer stopReading()
	l := leadership{lease, b.newGateway(ctx), logReaders}
	for {
		if err := b.serve(ctx, b.latest.Load(), l); !errors.Is(err, errReconfigured) {
			return err
		}
	}
}

func (b *bridge) serve(leading context.Context, c *config.Config, l leadership) error {
	stored, err := b.readInUse(leading, c)
	if err != nil {
		return err
	}
	lifetime, end := context.WithCancelCause(leading)
	defer end(nil)
	group, ctx := errgroup.WithContext(lifetime)
	health := node.NewHealth(b.remote, b.guard, b.log)
	if err := health.Probe(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	t, err := b.newTerm(ctx, c, stored, l, health)
	if err != nil {
		return err
	}
	t.end = end
	t.policies.Establish(ctx, b.log)

	// Every subscription is in place, so the watches may start.
	b.term.Store(t)
	defer b.term.Store(nil)
	for _, scope := range b.remote.Scopes() {
		t.anchors.Start(ctx, scope)
	}
	for _, c := range t.controllers {
		group.Go(func() error { c.Run(ctx, b.log); return nil })
	}
	group.Go(func() error { t.waitlist.Run(ctx); return nil })
	group.Go(func() error { t.usage.Run(ctx); return nil })
	group.Go(func() error { return b.awaitReconfiguration(ctx, t, c) })
	group.Go(func() error { return health.Run(ctx) })
	group.Go(func() error { b.followRemoteRevision(ctx); return nil })
	group.Go(func() error { return t.node.Run(ctx) })
	err = group.Wait()
	finishing, cancel := context.WithTimeout(leading, requestTimeout)
	defer cancel()
	if err := t.inUse.Finish(finishing); err != nil {
		b.log.WithError(err).Warn("cannot give up what an earlier config used; will try again")
	}
	return cmp.Or(context.Cause(lifetime), err, ctx.Err())
}
