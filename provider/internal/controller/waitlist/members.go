package waitlist

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// promiseLifetime is how long it takes, at most, for a member's room to show a workload that was handed back for it.
const promiseLifetime = 3 * time.Second

// rightsInterval is how often a member that may not watch the Nodes asks again.
const rightsInterval = 5 * time.Second

// members follows the Nodes of a pool. It does nothing for a node that is in none.
type members struct {
	// name is the pool's, and self this node's.
	name, self string
	nodes      *cluster.Cache[*corev1.Node]
	client     kubernetes.Interface
	changed    func()
	// current is nil until the Nodes have been read, or the host has said that they may not be.
	current   atomic.Pointer[pool.Pool]
	forbidden atomic.Bool

	// mu guards shape, and makes reading the cache and storing the result one step.
	mu sync.Mutex
	// shape stands for all about the pool but what is free.
	shape   string
	onShape []func()
}

func newMembers(host *cluster.Host, name, self string, changed func()) *members {
	m := &members{name: name, self: self, client: host.Core, changed: changed, nodes: cluster.NewCache(cluster.CacheOptions[*corev1.Node]{
		Source: host.CoreSource("nodes"), Labels: labels.Set{marks.PoolLabel: name}.String(),
		Transform: func(node *corev1.Node) bool {
			node.ManagedFields = nil
			return node.Labels[marks.ClusterLabel] == node.Name
		},
	})}
	m.nodes.OnChange(func(*corev1.Node, bool) { m.refresh() })
	m.nodes.OnState(m.refresh)
	return m
}

// run asks until the host lets it watch the Nodes. The role of an older release does not, and is upgraded while farnode runs.
func (m *members) run(ctx context.Context) {
	if m.name == "" {
		return
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "watch", Resource: "nodes"},
	}}
	_ = wait.PollUntilContextCancel(ctx, rightsInterval, true, func(ctx context.Context) (bool, error) {
		answer, err := m.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil && !apierrors.IsForbidden(err) {
			return false, nil
		}
		// A host that allows no review is asked by the watch itself.
		allowed := err != nil || answer.Status.Allowed
		m.forbidden.Store(!allowed)
		if allowed {
			m.nodes.Start(ctx, metav1.NamespaceAll)
		}
		m.refresh()
		return allowed, nil
	})
}

func (m *members) pool() pool.Pool { return ptr.Deref(m.current.Load(), pool.Pool{Name: m.name}) }

func (m *members) known() bool { return m.name == "" || m.current.Load() != nil }

func (m *members) isForbidden() bool {
	return m.forbidden.Load() || apierrors.IsForbidden(m.nodes.State(metav1.NamespaceAll).Err)
}

func (m *members) refresh() {
	defer m.changed()
	if m.store() {
		for _, f := range m.onShape {
			f()
		}
	}
}

// store reports whether the pool's shape has changed.
func (m *members) store() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := pool.Pool{Name: m.name}
	if !m.isForbidden() {
		if !m.nodes.State(metav1.NamespaceAll).Listed {
			return false
		}
		p = pool.Of(m.name, m.nodes.List()).SeenBy(m.self)
	}
	m.current.Store(&p)
	before := m.shape
	m.shape = shapeOf(p)
	return m.shape != before
}

func shapeOf(p pool.Pool) string {
	shape := fmt.Sprint(p.PlacesJobs, p.PlacesPods)
	for _, member := range p.Members {
		totals := pool.Room{}
		for scope, limits := range member.Room {
			for _, limit := range limits {
				totals[scope] = append(totals[scope], pool.Limit{Resource: limit.Resource, Total: limit.Total})
			}
		}
		member.Room = totals
		shape += fmt.Sprint(member.Name, member.Closed, member.Taints, member.Annotation())
	}
	return shape
}

// OnPoolChange adds a function that is called when anything about the pool changes, other than what is free. Call it before Run.
func (w *Waitlist) OnPoolChange(f func()) { w.members.onShape = append(w.members.onShape, f) }

// Pool returns the members as they are published. known is false until they have been read, this node's own Node included.
func (w *Waitlist) Pool() (p pool.Pool, known bool) {
	known = w.members.known()
	p = w.members.pool()
	_, hasSelf := p.Member(w.name)
	return p, w.members.name == "" || known && (hasSelf || !p.PlacesJobs)
}

// PlacesPod reports whether a pod that has no node is the pool's to place, and so not the binder's.
func (w *Waitlist) PlacesPod(pod *corev1.Pod) (places, known bool) {
	if w.members.name == "" || !pool.MayBindLate(pod) {
		return false, true
	}
	p, known := w.Pool()
	return p.PlacesPods, known
}

// promise is room on another member for which a workload has just been handed back.
type promise struct {
	member   string
	workload pool.Workload
	at       time.Time
}

// Alternative returns the member that should try a workload which has waited here, or "".
// It then counts that member's room as taken for a moment, so that one free place does not draw all that wait.
func (w *Waitlist) Alternative(workload pool.Workload, waited time.Duration) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.promises = slices.DeleteFunc(w.promises, func(p promise) bool {
		return time.Since(p.at) > promiseLifetime || p.workload.UID == workload.UID
	})
	p := w.members.pool()
	for _, promised := range w.promises {
		p = p.Promised(promised.member, promised.workload)
	}
	member := p.Alternative(w.selfLocked(nil), workload, waited)
	if member != "" {
		w.promises = append(w.promises, promise{member, workload, time.Now()})
	}
	return member
}
