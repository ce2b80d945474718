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
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// firstReading bounds how long a slow remote holds up the registration of the node.
const firstReading = 3 * time.Second

// gauge reads the remote's quotas and nodes.
type gauge struct {
	config *config.Config
	remote *cluster.Remote
	pods   *cluster.Cache[*corev1.Pod]
	quotas *cluster.Cache[*corev1.ResourceQuota]
	nodes  *cluster.Cache[*corev1.Node]
	// noNodes says that the nodes will not be read.
	noNodes atomic.Bool
}

func newGauge(c *config.Config, remote *cluster.Remote, pods *cluster.Cache[*corev1.Pod], changed func()) *gauge {
	g := &gauge{
		config: c, remote: remote, pods: pods,
		quotas: cluster.NewCache(cluster.CacheOptions[*corev1.ResourceQuota]{
			Source: remote.CoreSource("resourcequotas"), LongWatch: true,
			Index: func(q *corev1.ResourceQuota) []string { return []string{q.Namespace, metav1.NamespaceAll} },
		}),
		nodes: cluster.NewCache(cluster.CacheOptions[*corev1.Node]{
			Source: remote.CoreSource("nodes"), LongWatch: true,
			Transform: func(n *corev1.Node) bool {
				n.ManagedFields, n.Annotations, n.Labels, n.Status.Images = nil, nil, nil, nil
				return true
			},
		}),
	}
	g.quotas.OnChange(func(*corev1.ResourceQuota, bool) { changed() })
	g.nodes.OnChange(func(*corev1.Node, bool) { changed() })
	pods.OnChange(func(*corev1.Pod, bool) {
		if g.quotas.Count(metav1.NamespaceAll) > 0 {
			changed()
		}
	})
	return g
}

// namespaces is empty where any namespace may be used, as no sum of quotas bounds the node then.
func (g *gauge) namespaces() []string {
	if scopes := g.remote.Scopes(); scopes[0] != metav1.NamespaceAll {
		return scopes
	}
	return nil
}

// start asks once whether nodes may be read, so that a Role alone meets a single 403.
func (g *gauge) start(ctx context.Context) {
	for _, namespace := range g.namespaces() {
		g.quotas.Start(ctx, namespace)
	}
	for g.config.Remote.ReadNodes {
		_, err := g.remote.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil {
			g.nodes.Start(ctx, metav1.NamespaceAll)
			return
		}
		if apierrors.IsForbidden(err) {
			break
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeInterval):
		}
	}
	g.noNodes.Store(true)
}

// awaitReading waits for the first answers, so that a start does not show a guess in place of a quota.
func (g *gauge) awaitReading(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, firstReading, true, func(context.Context) (bool, error) {
		pending := slices.ContainsFunc(g.namespaces(), func(namespace string) bool { return g.quotas.State(namespace).Pending() })
		return !pending && (g.noNodes.Load() || !g.nodes.State(metav1.NamespaceAll).Pending()), nil
	})
}

func (g *gauge) read() placement.Capacity {
	r := placement.Readings{
		Configured: g.config.Capacity, Nodes: g.nodes.List(),
		Quotas: map[string][]*corev1.ResourceQuota{}, Ours: map[string]corev1.ResourceList{},
	}
	for _, namespace := range g.namespaces() {
		r.Quotas[namespace], r.Ours[namespace] = g.quotas.Indexed(namespace), corev1.ResourceList{}
	}
	if g.quotas.Count(metav1.NamespaceAll) == 0 {
		return r.Capacity()
	}
	rules := translate.Rules{Config: g.config}
	for _, pod := range g.pods.List() {
		ours := r.Ours[rules.Namespace(pod.Namespace)]
		if ours != nil && kinds.PodOutcome(pod) == kinds.Unfinished && (marks.IsShadow(pod) || marks.RecordOf(pod).HasCopy()) {
			placement.Add(ours, placement.Requests(pod))
		}
	}
	return r.Capacity()
}
