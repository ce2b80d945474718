package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/internal/placement"
)

// need is what a workload asks of one limit.
type need struct {
	*Limit
	amount int64
}

func (n need) isShort() bool { return n.amount > n.Free }

// needs returns what a workload asks of each limit that binds it. They point into the member's Room.
func (m Member) needs(w Workload) (needs []need) {
	demand, limits := m.Renames.Apply(w.Demand), m.Room.In(w.Namespace)
	names := slices.AppendSeq(make([]corev1.ResourceName, 0, len(demand)), maps.Keys(demand))
	slices.Sort(names)
	needs = make([]need, 0, len(demand))
	for _, name := range names {
		before := len(needs)
		for _, limit := range limits {
			if limit.Resource == name {
				needs = append(needs, need{limit, demand[name]})
			}
		}
		noNodeHasIt := len(m.Machines.Allocatable) > 0 && isDevice(name)
		if len(needs) == before && noNodeHasIt {
			needs = append(needs, need{&Limit{Resource: name, Origin: placement.FromNodes}, demand[name]})
		}
	}
	return needs
}

// isDevice reports whether only some nodes have a resource.
func isDevice(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// knowsDevices is false if a workload asks for a device of which the member knows no amount.
func (m Member) knowsDevices(w Workload, needs []need) bool {
	for name := range m.Renames.Apply(w.Demand) {
		if isDevice(name) && !slices.ContainsFunc(needs, func(n need) bool { return n.Resource == name }) {
			return false
		}
	}
	return true
}

// wants reports whether a workload is a member's concern at all: it selects the member, or may be routed to it.
func (m Member) wants(w Workload) bool {
	optedIn := false
	for _, spec := range w.Specs {
		s := m.Labels.Select(spec)
		if !s.Matches {
			return false
		}
		optedIn = optedIn || s.OptedIn
	}
	return optedIn || m.Routes[w.Resource] != ""
}

func (m Member) serves(w Workload) bool { return !w.IsJob() || slices.Contains(m.Kinds, w.Resource) }

// Lack says why a member cannot take a workload, whatever it has free. It is "" if it could, and else follows the member's name.
func (p Pool) Lack(m Member, w Workload) string {
	if declined := w.Declines[m.Name]; declined.Why != "" {
		return "says: " + declined.Why
	}
	return p.PublishedLack(m, w)
}

// PublishedLack is the part of Lack that every member can tell from the Nodes.
func (p Pool) PublishedLack(m Member, w Workload) string {
	taint, tainted := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), m.Taints, w.Tolerations, nil, false)
	switch {
	case m.Closed != "":
		return m.Closed
	case tainted:
		return "has the taint " + taint.ToString()
	case !m.serves(w):
		return "has no plugin for " + w.Resource
	case !m.wants(w):
		return "is not selected"
	default:
		return p.Misfit(m, w)
	}
}

// Misfit is the part of Lack that is about labels and size.
func (p Pool) Misfit(m Member, w Workload) string {
	if s := p.selects(m, w.Specs); s.match == mismatched && !p.mayGrowLabels(m, w) {
		return "has no node with " + describeRequirement(s.asked)
	}
	onOneNode := m.Renames.Apply(w.Largest)
	for _, n := range m.needs(w) {
		if n.amount > n.Total {
			return fmt.Sprintf("has too little %s: %s", n.Resource, n.shortage())
		}
		// An autoscaler may have larger nodes to add.
		largest, known := m.Machines.Largest[n.Resource]
		if known && n.Origin == placement.FromNodes && !m.Machines.InCloud && onOneNode[n.Resource] > largest {
			return fmt.Sprintf("has too little %s on any one node: a pod needs %s, and the largest has %s",
				n.Resource, QuantityOf(n.Resource, onOneNode[n.Resource]), QuantityOf(n.Resource, largest))
		}
	}
	return ""
}
