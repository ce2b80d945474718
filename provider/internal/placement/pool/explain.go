package pool

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// No message here says how much is free. That changes all the time, and each new message is a write on the host.

// Shortage is a resource of which a member has too little for a workload.
type Shortage struct {
	Resource      corev1.ResourceName
	Origin        placement.Origin
	Needed, Total int64
}

func (n need) shortage() Shortage { return Shortage{n.Resource, n.Origin, n.amount, n.Total} }

// IsOfQuotaOnPods reports whether it is the number of pods that a quota allows.
func (s Shortage) IsOfQuotaOnPods() bool {
	return s.Resource == corev1.ResourcePods && s.Origin == placement.FromQuota
}

func (s Shortage) String() string {
	needed, total := QuantityOf(s.Resource, s.Needed), QuantityOf(s.Resource, s.Total)
	switch {
	case s.Origin == placement.FromQuota:
		return fmt.Sprintf("it needs %s, and the remote's quota is %s in all", needed, total)
	case s.Origin == placement.FromConfig:
		return fmt.Sprintf("it needs %s, and the node offers %s in all", needed, total)
	case s.Needed > s.Total:
		return fmt.Sprintf("it needs %s, and the remote's nodes have %s in all (if they can grow, state capacity in farnode's config)",
			needed, total)
	default:
		return fmt.Sprintf("it needs %s, and the remote's nodes have %s in all", needed, total)
	}
}

// Fault says why a workload waits for one node.
func (s Shortage) Fault(node string) *fault.Fault {
	reason := fault.NoRoom
	if s.Origin == placement.FromQuota {
		reason = fault.QuotaFull
	}
	if s.Needed > s.Total {
		return fault.Wait(reason, "node %q has too little %s: %s", node, s.Resource, s)
	}
	return fault.Wait(reason, "node %q has too little %s free, after the work that is ahead of this: %s", node, s.Resource, s)
}

// Explain says why no member has taken a workload.
func (p Pool) Explain(w Workload) *fault.Fault {
	var full, lacks []string
	for _, m := range p.Members {
		if lack := p.Lack(m, w); lack != "" {
			lacks = append(lacks, m.Name+" "+lack)
		} else {
			full = append(full, m.Name)
		}
	}
	if len(full) == 0 {
		return fault.Wait(fault.NoMember, "no member of pool %q can run it: %s", p.Name, strings.Join(lacks, "; "))
	}
	lacks = slices.Insert(lacks, 0, "too little is free on "+strings.Join(full, ", ")+", after the work that is ahead of it")
	return fault.Wait(fault.NoRoom, "it needs %s, and waits for room in pool %q: %s", w.Demand, p.Name, strings.Join(lacks, "; "))
}

// rivals are the members that look at a workload.
func (p Pool) rivals(w Workload) []Member {
	return slices.DeleteFunc(slices.Clone(p.Members), func(m Member) bool { return !m.serves(w) || !m.wants(w) })
}

// confines reports whether a workload's selectors lead to no virtual node outside the pool.
func (p Pool) confines(w Workload) bool {
	namesOnlyMembers := func(r corev1.NodeSelectorRequirement) bool {
		isOutside := func(name string) bool { return !p.hasMember(name) }
		return r.Key == marks.ClusterLabel && r.Operator == corev1.NodeSelectorOpIn && !slices.ContainsFunc(r.Values, isOutside)
	}
	leadsOutside := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, namesOnlyMembers)
	}
	optedIn := false
	for _, spec := range w.Specs {
		s, terms := translate.NodeLabels{}.Select(spec), translate.TermsForRemotes(spec)
		if s.Pool == p.Name || len(terms) > 0 && !slices.ContainsFunc(terms, leadsOutside) {
			return true
		}
		optedIn = optedIn || s.OptedIn
	}
	return !optedIn
}

// Speaker returns the one member that shows on a workload why it waits, so that no two overwrite each other.
// There is none for a workload that another pool may speak of too.
func (p Pool) Speaker(w Workload) string {
	if !p.confines(w) {
		return ""
	}
	for _, m := range p.rivals(w) {
		if !m.Silent {
			return m.Name
		}
	}
	return ""
}

// OthersRefuse reports whether every member but one has refused a workload. That one's refusal is then the pool's.
func (p Pool) OthersRefuse(self string, w Workload) bool {
	mayRunIt := func(m Member) bool { return m.Name != self && !w.Declines[m.Name].Refused }
	return p.confines(w) && !slices.ContainsFunc(p.rivals(w), mayRunIt)
}

// Refusal adds to the last member's refusal what the others have said.
func (p Pool) Refusal(self string, w Workload, own *fault.Fault) *fault.Fault {
	said := []string{self + " says: " + own.Message}
	for _, m := range p.Members {
		if m.Name != self {
			said = append(said, m.Name+" "+p.Lack(m, w))
		}
	}
	if len(said) == 1 {
		return own
	}
	refusal := fault.Refuse("no member of pool %q can run it: %s", p.Name, strings.Join(said, "; "))
	refusal.Reason, refusal.MayBeLifted = own.Reason, own.MayBeLifted
	return refusal
}
