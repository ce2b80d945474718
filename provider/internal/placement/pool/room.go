package pool

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement"
)

// Limit bounds one resource of a member, under the remote's name for it.
type Limit struct {
	Resource corev1.ResourceName `json:"resource"`
	Origin   placement.Origin    `json:"origin"`
	Total    int64               `json:"total"`
	// Usable is Total less what others use of a quota.
	Usable int64 `json:"usable"`
	// Free is Usable less what the member has taken. It is negative if that is more than fits.
	Free int64 `json:"free"`
}

// Room holds a member's limits, by the host namespace whose work they bind. Those under "" bind all.
// A resource with no limit counts as unlimited.
type Room map[string][]Limit

// In returns the limits on the work of a host namespace. The sum of the remote's nodes counts only for a resource that nothing else limits.
func (r Room) In(namespace string) []*Limit {
	all := make([]*Limit, 0, len(r[""])+len(r[namespace]))
	for _, scope := range slices.Compact([]string{"", namespace}) {
		for i := range r[scope] {
			all = append(all, &r[scope][i])
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(l *Limit) bool {
		overrides := func(other *Limit) bool { return other.Resource == l.Resource && other.Origin > placement.FromNodes }
		return l.Origin == placement.FromNodes && slices.ContainsFunc(all, overrides)
	})
}

func (r Room) clone() Room {
	cloned := make(Room, len(r))
	for scope, limits := range r {
		cloned[scope] = slices.Clone(limits)
	}
	return cloned
}

// Usage is what a member's work takes.
type Usage struct {
	// Taken is all that it has been given, and Present the part of that for which the remote has pods.
	Taken, Present Amounts
}

// LimitsOf returns the limits for amounts that nobody else draws on.
func LimitsOf(totals Amounts, origin placement.Origin, usage Usage) []Limit {
	var limits []Limit
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		total := totals[name]
		limits = append(limits, Limit{Resource: name, Origin: origin, Total: total, Usable: total, Free: total - usage.Taken[name]})
	}
	return limits
}

// AmountsOf converts a list of resources.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		amounts[name] = AmountOf(name, quantity)
	}
	return amounts
}

// QuotaLimits returns the tightest limit on each resource that the quotas of one remote namespace set.
func QuotaLimits(quotas []*corev1.ResourceQuota, usage Usage) []Limit {
	tightest := map[corev1.ResourceName]Limit{}
	for _, quota := range quotas {
		if placement.IsScoped(quota) {
			continue
		}
		for key, hard := range quota.Spec.Hard {
			name, limitsPods := resourceOf(key)
			if !limitsPods {
				continue
			}
			total := AmountOf(name, hard)
			byOthers := max(0, AmountOf(name, quota.Status.Used[key])-usage.Present[name])
			limit := Limit{Resource: name, Origin: placement.FromQuota, Total: total, Usable: max(0, total-byOthers)}
			if other, found := tightest[name]; found {
				limit.Total, limit.Usable = min(limit.Total, other.Total), min(limit.Usable, other.Usable)
			}
			limit.Free = limit.Usable - usage.Taken[name]
			tightest[name] = limit
		}
	}
	return slices.SortedFunc(maps.Values(tightest), func(a, b Limit) int { return cmp.Compare(a.Resource, b.Resource) })
}

// resourceOf returns the entry of Amounts that a key of a quota limits.
func resourceOf(key corev1.ResourceName) (corev1.ResourceName, bool) {
	name, found := placement.NodeResource(key)
	if strings.HasPrefix(string(key), LimitsPrefix) {
		return key, found && slices.Contains(limitedResources, name)
	}
	return name, found
}

// Limits returns those that the nodes set. A device that none has is among them while work waits there for a node that does.
func (m Machines) Limits(usage Usage) []Limit {
	totals := maps.Clone(m.Allocatable)
	for name := range usage.Taken {
		if len(totals) > 0 && isDevice(name) {
			totals[name] = m.Allocatable[name]
		}
	}
	return LimitsOf(totals, placement.FromNodes, usage)
}

// AreTooSmallFor reports whether a pod needs more of something than the largest node that has any.
func (m Machines) AreTooSmallFor(pod Amounts) bool {
	for name, largest := range m.Largest {
		if pod[name] > largest {
			return true
		}
	}
	return false
}
