package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/binder"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/references"
	"github.com/farnode/farnode/provider/internal/controller/services"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/server/webhook"
	"github.com/farnode/farnode/provider/internal/translate/overlay"
)

// term is one spell as the leader. Each starts from empty caches, so nothing stale outlives a lost lease.
type term struct {
	node      *node.Node
	events    *events.Recorder
	pods      *workload.Pods
	resources []*workload.Resources
	shadows   *shadow.Controller
	webhook   *webhook.Server
	binder    *binder.Binder
	// controllers are all that have a queue.
	controllers []namedController
	end         context.CancelCauseFunc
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

func (b *bridge) lead(ctx context.Context, leaseEnd func() time.Time) error {
	b.log.Info("leading")
	for {
		if err := b.serve(ctx, b.latest.Load(), leaseEnd); !errors.Is(err, errReconfigured) {
			return err
		}
	}
}

func (b *bridge) serve(ctx context.Context, c *config.Config, leaseEnd func() time.Time) error {
	lifetime, end := context.WithCancelCause(ctx)
	defer end(nil)
	group, ctx := errgroup.WithContext(lifetime)
	health := node.NewHealth(b.remote, b.guard, b.log)
	if err := health.Probe(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	t := &term{events: events.NewRecorder(ctx, b.host, b.config.NodeName, b.log), end: end}
	compactor := cluster.NewCompactor()
	t.node = node.New(node.Options{
		Config: c, Host: b.host, Remote: b.remote, Health: health, Log: b.log,
		APIProblem: func() string { return *b.apiProblem.Load() }, CertificateExpiry: b.server.CertificateExpiry,
		Pods: cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
			Source: b.host.Pods().Source, Fields: cluster.PodsOn(b.config.NodeName),
			Transform: func(pod *corev1.Pod) bool { compactor.Compact(pod); return true },
			Index: func(pod *corev1.Pod) []string {
				return append(shadow.IndexKeys(b.rules(), pod), services.IndexKeys(pod)...)
			},
		}),
	})
	options := workload.Options{
		Config: c, Rules: b.rules, Host: b.host, Remote: b.remote, Node: t.node, Events: t.events, Metrics: b.metrics, LeaseEnd: leaseEnd,
		Policy: placement.NewPolicy(c, b.namespaceLabels), Anchors: anchor.New(b.remote, b.owner, b.config.Remote.CreateNamespaces),
	}
	options.Adapter = func() overlay.Adapter { return overlay.Adapter{Config: b.latest.Load(), Plugins: b.plugins} }
	copiedServices := services.New(ctx, options)
	options.IsHostService = copiedServices.StaysOnHost
	options.References = references.New(ctx, references.Options{
		Host: b.host, Remote: b.remote, Anchors: options.Anchors, Rules: b.rules, HoldsSynced: t.allHeld,
		Problem: func() error { return cmp.Or(health.Problem(), options.CheckLease()) },
		Admits:  options.Policy.Admits,
	})
	t.resources = workload.NewResources(ctx, options, b.definitions)
	t.pods = workload.NewPods(ctx, options, t.resources)
	t.shadows = shadow.New(ctx, options, t.resources)
	t.binder = binder.New(binder.Options{
		NodeName: c.NodeName, Host: b.host, Policy: options.Policy, Node: t.node, Pods: t.node.Pods, Events: t.events,
	})
	t.controllers = []namedController{
		{t.pods.Kind(), t.pods}, {"Binding", t.binder}, {"Shadow", t.shadows}, {"Reference", options.References}, {"Service", copiedServices},
		{"Event", events.NewMirror(ctx, b.host, b.remote, options.Anchors, t.subjectOf)},
	}
	for _, r := range t.resources {
		t.controllers = append(t.controllers, namedController{r.Kind(), r})
	}
	if err := b.openWebhook(t, options.Policy); err != nil {
		return err
	}

	// Every subscription is in place, so the watches may start.
	b.term.Store(t)
	defer b.term.Store(nil)
	for _, scope := range b.remote.Scopes() {
		options.Anchors.Start(ctx, scope)
	}
	for _, c := range t.controllers {
		group.Go(func() error { c.Run(ctx, b.log); return nil })
	}
	if t.webhook != nil {
		group.Go(func() error { return t.webhook.Run(ctx) })
	}
	group.Go(func() error { return b.awaitReconfiguration(ctx, t, c) })
	group.Go(func() error { return health.Run(ctx) })
	group.Go(func() error { return t.node.Run(ctx) })
	err := group.Wait()
	return cmp.Or(context.Cause(lifetime), err, ctx.Err())
}

func (b *bridge) openWebhook(t *term, policy *placement.Policy) (err error) {
	if !b.config.Webhook.Enabled {
		return nil
	}
	mutator := webhook.Mutator{Policy: policy, Definitions: b.definitions}
	t.webhook, err = webhook.New(webhook.Options{
		NodeName: b.config.NodeName, Address: b.config.KubeletAPI.Address, Port: b.config.Webhook.Port,
		Host: b.host.Unthrottled, Hooks: mutator.Hooks(), Mutate: mutator.Mutate, Log: b.log,
	})
	if err != nil {
		return setupError{err}
	}
	return nil
}

// setupError is a mistake in the config that shows only once this replica leads.
type setupError struct{ error }

func (b *bridge) namespaceLabels(ctx context.Context, name string) (labels.Set, error) {
	namespace, err := b.host.Core.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return namespace.Labels, nil
}

// allHeld answers for one of the resources that an anchor lists.
func (t *term) allHeld(resource string) (held, watched bool) {
	if slices.Contains([]string{"pods", "secrets", "configmaps", "services"}, resource) {
		return t.node.Pods.State(metav1.NamespaceAll).Listed, true
	}
	held = true
	for _, r := range t.resources {
		if state := r.HostState(); r.Definition.Resource.String() == resource {
			held, watched = held && (state.Listed || apierrors.IsNotFound(state.Err)), true
		}
	}
	return held, watched
}

// subjectOf returns the host object that stands for a remote one, or nil.
func (t *term) subjectOf(remote corev1.ObjectReference) events.Object {
	key := types.NamespacedName{Namespace: remote.Namespace, Name: remote.Name}
	if pod := cmp.Or(t.pods.HostOf(key, remote.UID), t.shadows.Of(key, remote.UID)); pod != nil {
		return pod
	}
	for _, r := range t.resources {
		if host := r.HostOf(key, remote.UID); host != nil {
			return host
		}
	}
	return nil
}
