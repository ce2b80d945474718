package node

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// firstReadTimeout bounds how long a slow remote holds up the registration of the node.
const firstReadTimeout = 3 * time.Second

// capacityReader follows the remote's quotas and nodes.
type capacityReader struct {
	config *config.Config
	remote *cluster.Remote
	pods   *cluster.Cache[*corev1.Pod]
	quotas *cluster.Cache[*corev1.ResourceQuota]
	nodes  *cluster.Cache[*corev1.Node]
	own    ownUsage
	// withoutNodes says that the remote's nodes are not being read.
	withoutNodes atomic.Bool
	// mayListNodes carries the remote's latest answer to followNodes.
	mayListNodes chan bool
	changed      func()
}

func newCapacityReader(c *config.Config, remote *cluster.Remote, pods *cluster.Cache[*corev1.Pod], changed func()) *capacityReader {
	r := &capacityReader{config: c, remote: remote, pods: pods, mayListNodes: make(chan bool, 1), changed: changed}
	r.quotas = cluster.NewCache(cluster.CacheOptions[*corev1.ResourceQuota]{
		Source:    remote.CoreSource("resourcequotas"),
		LongWatch: true,
		Index:     func(q *corev1.ResourceQuota) []string { return []string{q.Namespace, metav1.NamespaceAll} },
	})
	r.nodes = cluster.NewCache(cluster.CacheOptions[*corev1.Node]{
		Source:    remote.CoreSource("nodes"),
		LongWatch: true,
		Transform: func(n *corev1.Node) bool {
			n.ManagedFields, n.Annotations = nil, nil
			if c.Pool == "" {
				n.Labels = nil
			}
			n.Status.Images = nil
			return true
		},
	})
	r.quotas.OnChange(func(*corev1.ResourceQuota, bool) { changed() })
	r.nodes.OnChange(func(*corev1.Node, bool) { changed() })
	r.quotas.OnState(changed)
	r.nodes.OnState(changed)
	pods.OnChange(func(*corev1.Pod, bool) {
		if r.hasQuotas() {
			changed()
		}
	})
	return r
}

// hasQuotas reports whether any quota is part of the capacity.
func (r *capacityReader) hasQuotas() bool {
	return r.namespaces() != nil && r.quotas.Count(metav1.NamespaceAll) > 0
}

// namespaces is empty where any namespace may be used, as no sum of quotas bounds the node then.
func (r *capacityReader) namespaces() []string {
	if scopes := r.config.Remote.Scopes(); scopes[0] != metav1.NamespaceAll {
		return scopes
	}
	return nil
}

func (r *capacityReader) start(ctx context.Context) {
	for _, namespace := range r.config.Remote.Scopes() {
		r.quotas.Start(ctx, namespace)
	}
	r.followNodes(ctx)
}

// awaitFirstRead waits for the first answers, so that a start does not show a guess in place of a quota.
func (r *capacityReader) awaitFirstRead(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, firstReadTimeout, true, func(context.Context) (bool, error) {
		quotasPending := slices.ContainsFunc(r.namespaces(), func(namespace string) bool { return r.quotas.State(namespace).Pending() })
		nodesPending := !r.withoutNodes.Load() && r.nodes.State(metav1.NamespaceAll).Pending()
		return !quotasPending && !nodesPending, nil
	})
}

// Supply is what the remote's nodes offer.
type Supply struct {
	Machines pool.Machines
	// Known says that the nodes and the quotas have been read, as far as farnode may.
	Known bool
}

func (r *capacityReader) readSupply() Supply {
	isUnread := func(state cluster.State) bool { return !state.Listed && !apierrors.IsForbidden(state.Err) }
	quotasUnread := slices.ContainsFunc(r.config.Remote.Scopes(), func(scope string) bool { return isUnread(r.quotas.State(scope)) })
	nodesUnread := !r.withoutNodes.Load() && isUnread(r.nodes.State(metav1.NamespaceAll))
	return Supply{Known: !quotasUnread && !nodesUnread, Machines: pool.MachinesOf(r.nodes.List())}
}

func (r *capacityReader) read() placement.Capacity {
	readings := placement.Readings{Configured: r.config.Capacity, Nodes: r.nodes.List(), Quotas: map[string][]*corev1.ResourceQuota{}}
	for _, namespace := range r.namespaces() {
		readings.Quotas[namespace] = r.quotas.Indexed(namespace)
	}
	if r.hasQuotas() {
		readings.Ours = r.own.sum(translate.Rules{Config: r.config, Former: r.remote.Former()}, r.pods.Entries(), readings.Quotas)
	} else {
		r.own = ownUsage{}
	}
	return readings.Capacity()
}
