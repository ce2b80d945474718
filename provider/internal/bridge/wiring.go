package bridge

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/binder"
	"github.com/farnode/farnode/provider/internal/controller/budgets"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	"github.com/farnode/farnode/provider/internal/controller/networkpolicies"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/references"
	"github.com/farnode/farnode/provider/internal/controller/services"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate/overlay"
)

// newTerm makes the controllers of a term, each from what was made before it. It starts nothing.
func (b *bridge) newTerm(ctx context.Context, c *config.Config, stored marks.InUse, l leadership, health *node.Health) (*term, error) {
	t := &term{
		pool: c.Pool, health: health, hostPods: b.newHostPods(),
		events:  events.NewRecorder(ctx, b.host, c.NodeName, b.log),
		anchors: anchor.New(b.remote, b.owner, c.Remote.CreateNamespaces),
	}
	policy := b.newPolicy(c)
	termKinds := *b.kinds.Load()
	t.hostResources = workload.NewHostResources(b.host, termKinds.Enabled, termKinds.TurnedOff)
	policy.ParentKinds = workload.ParentKinds(b.host, t.hostResources)
	t.hostPolicies = networkpolicies.NewHostCache(b.host)
	network := b.wireNetwork(ctx, t, c, l)
	explainer := b.wireUntaken(t, c)
	t.node = node.New(node.Options{
		Config: c, Host: b.host, Remote: b.remote, Health: health, Pods: t.hostPods, Log: b.log,
		APIProblem: func() string { return *b.apiProblem.Load() }, CertificateExpiry: b.server.CertificateExpiry,
		Offer: explainer.Offer, Namespaces: b.wireNamespaces(t, c),
		ExportProblem: b.exportProblem, KeepProblem: b.logStoreProblem,
		Network: t.networkState, Member: func() string { return t.waitlist.Published() },
	})
	t.waitlist = waitlist.New(waitlist.Options{
		Config: c, Rewrites: func() config.Rewrites { return b.latest.Load().Rewrites },
		Definitions: termKinds.Enabled, Host: b.host, Node: t.node, Health: health, HostPods: t.hostPods,
		Listed: t.workloadsAreListed, Busy: t.workloadsAreQueued,
	})
	if t.relays != nil {
		t.relays.OnChange(t.node.Resync)
	}
	t.inUse = inuse.New(inuse.Options{
		Config: c, Owner: b.owner, Stored: stored, Kinds: termKinds, Lease: l.lease, Host: b.host, Remote: b.remote,
		Node: t.node, Health: health, Anchors: t.anchors, Events: t.events,
		Outstanding: t.outstanding, EndTerm: func() { t.end(errReconfigured) },
	})
	t.add("Anchor", t.inUse)
	copiedServices := services.New(ctx, services.Options{
		Rules: b.rules, Policy: policy, Host: b.host, Remote: b.remote, Health: health, Anchors: t.anchors, Events: t.events, HostPods: t.hostPods,
		Index: b.index, Jobs: jobsOf(t.hostResources), Domain: hostDomain(c),
	})
	copiedReferences := references.New(ctx, references.Options{
		Host: b.host, Remote: b.remote, Anchors: t.anchors, Rules: b.rules, Admits: policy.Admits,
		Problem: func() error { return cmp.Or(health.Problem(), l.lease.Check()) },
		HoldsSynced: func(resource string) bool {
			return holdsSynced(resource, t.hostPods.State(metav1.NamespaceAll), statesOf(t.hostResources, resource))
		},
	})
	quotas := b.wireHostQuota(ctx, t, policy, l)
	b.wireVolumes(ctx, t, c, l)
	b.wireLogs(ctx, t, c, l)
	lifecycle := workload.Options{
		Config: c, Rules: b.rules, Adapter: b.adapter, Policy: policy, Lease: l.lease,
		Host: b.host, Remote: b.remote, Node: t.node, Health: health, Anchors: t.anchors, References: copiedReferences,
		Events: t.events, Metrics: b.metrics, Services: copiedServices, Network: network, FoundWorkIn: t.inUse.FoundWorkIn,
		NetworkPolicies: b.wireNetworkPolicies(ctx, t, c, l), Waitlist: t.waitlist, HostQuota: quotas, Volumes: t.volumes,
		NodePods: t.hostPods,
	}
	t.resources = workload.NewResources(ctx, lifecycle, t.hostResources)
	unbound := binder.NewUnboundCache(b.host, policy.Labels(), explainer.UnboundPods())
	t.binder = binder.New(binder.Options{
		NodeName: c.NodeName, Host: b.host, Policy: policy, Node: t.node, Waitlist: t.waitlist, Pods: t.hostPods, Unbound: unbound, Events: t.events,
		Volumes: t.volumes,
	})
	t.pods = workload.NewPods(ctx, lifecycle, workload.PodOptions{
		HostPods: t.hostPods, Unbound: unbound, FindClaimed: t.binder.FindClaimed, Index: b.index, Resources: t.resources,
	})

	var jobs []shadow.Jobs
	for _, r := range t.resources {
		jobs = append(jobs, r)
		t.add(r.Definition().Resource.Kind, r)
	}
	shadows := shadow.New(ctx, shadow.Options{
		Rules: b.rules, Lease: l.lease, Host: b.host, Remote: b.remote, Node: t.node, Health: health,
		Anchors: t.anchors, Events: t.events, HostPods: t.hostPods, Index: b.index, Jobs: jobs, MakeRoom: quotas.MakeRoom,
	})
	mirror := events.NewMirror(ctx, b.host, b.remote, t.anchors, t.withClaims(subjects(b.index, t.resources)), t.children(shadows))
	mirror.OnEvent(t.logs.SeeEvent)
	t.controllers = append(t.controllers, []namedController{
		{kinds.PodKind, t.pods}, {"Binding", t.binder}, {"Shadow", shadows},
		{"Reference", copiedReferences}, {"Service", copiedServices}, {"Event", mirror},
	}...)
	b.wireFinished(t, l)
	b.wireUsage(ctx, t, shadows)
	b.wirePolicies(t, policy)
	b.wireBudgets(ctx, t, l)
	return t, nil
}

func jobsOf(all []workload.HostResources) (jobs []services.Jobs) {
	for _, hosts := range all {
		jobs = append(jobs, services.Jobs{Definition: hosts.Definition, Cache: hosts.Cache})
	}
	return jobs
}

// newHostPods returns the one cache of the host's pods on the node, with the indexes that its readers need.
func (b *bridge) newHostPods() *cluster.Cache[*corev1.Pod] {
	return cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: b.host.Pods().Source, Fields: cluster.PodsOn(b.config.NodeName), Pack: cluster.PackPods(),
		Transform: func(pod *corev1.Pod) bool { cluster.TrimManagedFields(pod); return true },
		IsGuest:   func(pod *corev1.Pod) bool { return pod.Spec.NodeName != b.config.NodeName },
		Index: func(pod *corev1.Pod) []string {
			return slices.Concat(shadow.IndexKeys(b.rules(), pod), services.IndexKeys(pod), budgets.IndexKeys(pod))
		},
	})
}

func (b *bridge) namespaceLabels(ctx context.Context, name string) (labels.Set, error) {
	namespace, err := b.host.Core.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return namespace.Labels, nil
}

func (b *bridge) adapter() overlay.Adapter {
	return overlay.Adapter{Config: b.latest.Load(), Plugins: b.plugins}
}

// holdsSynced says, for a resource that an anchor lists, whether all its workloads have taken hold of their references.
// Each does so as its cache is filled. versions are the states of the caches of that resource.
func holdsSynced(resource string, pods cluster.State, versions []cluster.State) bool {
	if slices.Contains([]string{"pods", "secrets", "configmaps", "services"}, resource) {
		return pods.Listed
	}
	unknown := func(state cluster.State) bool { return !state.Listed && !apierrors.IsNotFound(state.Err) }
	return !slices.ContainsFunc(versions, unknown)
}

func statesOf(all []workload.HostResources, resource string) (states []cluster.State) {
	for _, hosts := range all {
		if hosts.Definition.Resource.String() == resource {
			states = append(states, hosts.Cache.State(metav1.NamespaceAll))
		}
	}
	return states
}

// subjects finds the host object that shows the events of a remote one.
func subjects(index *podindex.Index, resources []*workload.Resources) events.Subject {
	return func(remote corev1.ObjectReference) events.Object {
		key := types.NamespacedName{Namespace: remote.Namespace, Name: remote.Name}
		if pair, found := index.ByRemote(key, remote.UID); found {
			return pair.Host
		}
		for _, r := range resources {
			if host := r.HostOf(key, remote.UID); host != nil {
				return host
			}
		}
		return nil
	}
}
