package waitlist

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	// supplyTimeout bounds how long work waits for quotas or nodes that the remote fails to list.
	supplyTimeout = 15 * time.Second
	// A new leader gives out no room until the workloads that waited for the last one have had time to ask again.
	minLineUp, maxLineUp = 750 * time.Millisecond, 5 * time.Second
	// maxPublishedNamespaces bounds the quotas on the Node. The other members learn of the rest by trying.
	maxPublishedNamespaces = 50
	// maxLag is how often a slight change of what is free is published. The node asks again by itself every few seconds.
	maxLag = 1500 * time.Millisecond
	// fenceRetry is how often a member finds out whether the admission policies have been upgraded.
	fenceRetry = time.Minute
)

// start is how far a term has come toward its first plan.
type start struct {
	// reachableAt is since when the remote has answered, and countedAt when the room and all that takes it were known.
	reachableAt, countedAt time.Time
	// hasLine says that those who waited before have asked again.
	hasLine bool
}

// hasCountedLocked reports whether the node knows what room it has.
func (w *Waitlist) hasCountedLocked(now time.Time) bool {
	s := &w.start
	if s.hasLine {
		return true
	}
	if s.reachableAt.IsZero() || w.options.Health.Problem() != nil {
		s.reachableAt = now
	}
	knowsSupply := w.options.Node.Supply().Known || now.Sub(s.reachableAt) > supplyTimeout
	if s.countedAt.IsZero() {
		if !knowsSupply || !w.options.Listed() || !w.members.known() {
			return false
		}
		s.countedAt = now
		w.publishSoon()
	}
	since := now.Sub(s.countedAt)
	s.hasLine = since > maxLineUp || since > minLineUp && !w.options.Busy()
	return true
}

func (w *Waitlist) renames() pool.Renames { return pool.RenamesOf(w.options.Rewrites()) }

// kindsOf returns a Member's Kinds and Routes.
func kindsOf(c *config.Config, definitions []*kinds.Definition) (served []string, routes map[string]string) {
	routes = map[string]string{}
	for _, d := range definitions {
		served = append(served, d.Resource.String())
		var conditions []string
		for _, route := range c.RoutesFor(d.Plugin) {
			conditions = append(conditions, fmt.Sprint(route.Namespaces, route.NamespaceSelector, route.Selector))
		}
		if len(conditions) > 0 {
			allowed := fmt.Sprint(c.Host.Namespaces, c.Host.NamespaceSelector, c.Remote.Namespaces)
			routes[d.Resource.String()] = marks.Digest(8, append(conditions, allowed)...)
		}
	}
	return served, routes
}

// selfLocked returns this node with its room of this moment, for the work of some host namespaces.
func (w *Waitlist) selfLocked(namespaces []string) pool.Member {
	c, all := w.options.Config, w.ledger.usage[""]
	self := pool.Member{
		Name: w.name, Starting: w.start.countedAt.IsZero(), BindsEarly: time.Since(w.fencedAt) < fenceRetry,
		Preference: c.Preference, HandBackAfter: c.HandBackAfter, Kinds: w.kinds, Routes: w.routes,
		Labels: translate.LabelsOf(c), Machines: w.options.Node.Supply().Machines, Renames: w.renames(), Room: pool.Room{},
	}
	add := func(scope string, limits []pool.Limit) {
		if len(limits) > 0 {
			self.Room[scope] = append(self.Room[scope], limits...)
		}
	}
	add("", pool.LimitsOf(self.Renames.Apply(pool.AmountsOf(c.Capacity)), placement.FromConfig, all))
	add("", self.Machines.Limits(w.barred.onNodes(w.ledger, self.Machines)))
	if shared := c.Remote.Namespace; shared != "" {
		add("", pool.QuotaLimits(w.options.Node.Quotas(shared), all))
		return self
	}
	for _, namespace := range namespaces {
		add(namespace, pool.QuotaLimits(w.options.Node.Quotas(namespace), w.ledger.usage[namespace]))
	}
	return self
}

// Self returns this node with its room of this moment, for the work of a host namespace.
func (w *Waitlist) Self(namespace string) pool.Member {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.selfLocked([]string{namespace})
}

// Published returns the value of marks.MemberAnnotation. It is empty if the node cannot plan with the others.
func (w *Waitlist) Published() string {
	if w.members.name == "" || w.members.isForbidden() {
		return ""
	}
	namespaces := sets.New[string]()
	for _, quota := range w.options.Node.Quotas(metav1.NamespaceAll) {
		namespaces.Insert(quota.Namespace)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	self := w.selfLocked(sets.List(namespaces)[:min(namespaces.Len(), maxPublishedNamespaces)])
	if time.Since(w.publishedAt) > maxLag || !self.IsCloseTo(w.published) {
		w.published, w.publishedAt = self, time.Now()
	}
	return w.published.Annotation()
}

// Fenced notes that the host's admission policies are older than pools. The pool then binds its pods as they come.
func (w *Waitlist) Fenced() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fencedAt = time.Now()
	w.publishSoon()
}
