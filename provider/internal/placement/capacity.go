package placement

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Origin says where the amount of a resource comes from, and so how far it binds.
type Origin int

// The origins, weakest first.
const (
	// Unknown is a generous guess, so that a remote which scales from zero still gets work.
	Unknown Origin = iota
	FromNodes
	FromQuota
	FromConfig
)

// Capacity is what the virtual node offers.
type Capacity struct {
	Total corev1.ResourceList
	// Allocatable is Total less what others use of the quota. The node's own pods are not taken
	// off, because the host counts those itself.
	Allocatable corev1.ResourceList

	origins  map[corev1.ResourceName]Origin
	fallback Origin
}

// Origin returns where the amount of a resource comes from, even one that the node has none of.
func (c Capacity) Origin(name corev1.ResourceName) Origin {
	if origin, ok := c.origins[name]; ok {
		return origin
	}
	return c.fallback
}

var generous = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("10k"),
	corev1.ResourceMemory:           resource.MustParse("100Ti"),
	corev1.ResourceEphemeralStorage: resource.MustParse("100Ti"),
	corev1.ResourcePods:             resource.MustParse("100k"),
}

// IsGuess reports whether a node's amount of a resource is the one that stands for "not known".
func IsGuess(name corev1.ResourceName, amount resource.Quantity) bool {
	guess, has := generous[name]
	return has && guess.Equal(amount)
}

// Readings are what a capacity is worked out from.
type Readings struct {
	Configured corev1.ResourceList
	Nodes      []*corev1.Node
	// quotas and ours have an entry for each remote namespace that the node may use.
	Quotas map[string][]*corev1.ResourceQuota
	Ours   map[string]corev1.ResourceList
}

// Capacity returns what the node offers.
func (r Readings) Capacity() Capacity {
	c := Capacity{Total: corev1.ResourceList{}, Allocatable: corev1.ResourceList{}, origins: map[corev1.ResourceName]Origin{}}
	set := func(origin Origin, total, allocatable corev1.ResourceList) {
		maps.Copy(c.Total, total)
		maps.Copy(c.Allocatable, allocatable)
		for name := range total {
			c.origins[name] = origin
		}
	}
	set(Unknown, generous, generous)
	if sum := r.nodeSum(); len(sum) > 0 {
		set(FromNodes, sum, sum)
		c.fallback = FromNodes
	}
	total, allocatable := r.quotaSum()
	set(FromQuota, total, allocatable)
	set(FromConfig, r.Configured, r.Configured)
	return c
}

// Add adds more to sum.
func Add(sum, more corev1.ResourceList) {
	for name, amount := range more {
		total := sum[name].DeepCopy()
		total.Add(amount)
		sum[name] = total
	}
}

// Minus returns a - b, or zero if that is more.
func Minus(a, b resource.Quantity) resource.Quantity {
	difference := a.DeepCopy()
	if difference.Sub(b); difference.Sign() < 0 {
		difference.Set(0)
	}
	return difference
}

func (r Readings) nodeSum() corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, node := range r.Nodes {
		ready := NodeCondition(node, corev1.NodeReady)
		// A copy loses its toleration for virtual nodes, so it cannot go to the remote's own.
		closed := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == "node-role.kubernetes.io/control-plane" || t.Key == marks.ProviderTaint
		})
		if ready.Status == corev1.ConditionTrue && !node.Spec.Unschedulable && !closed {
			Add(sum, node.Status.Allocatable)
		}
	}
	return sum
}

// quotaSum adds up the namespaces. A resource that one of them does not limit has no limit.
func (r Readings) quotaSum() (total, allocatable corev1.ResourceList) {
	total, allocatable = corev1.ResourceList{}, corev1.ResourceList{}
	limiting := map[corev1.ResourceName]int{}
	for namespace, quotas := range r.Quotas {
		hard, free := tightest(quotas, r.Ours[namespace])
		Add(total, hard)
		Add(allocatable, free)
		for name := range hard {
			limiting[name]++
		}
	}
	for name, count := range limiting {
		if count < len(r.Quotas) {
			delete(total, name)
			delete(allocatable, name)
		}
	}
	return total, allocatable
}

// tightest returns, for each resource, the lowest limit and the least that others leave of one.
func tightest(quotas []*corev1.ResourceQuota, ours corev1.ResourceList) (hard, free corev1.ResourceList) {
	hard, free = corev1.ResourceList{}, corev1.ResourceList{}
	lower := func(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
		if old, ok := list[name]; !ok || amount.Cmp(old) < 0 {
			list[name] = amount
		}
	}
	for _, quota := range quotas {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for key, limit := range quota.Spec.Hard {
			if name, ok := nodeResource(key); ok {
				lower(hard, name, limit)
				lower(free, name, Minus(limit, Minus(quota.Status.Used[key], ours[name])))
			}
		}
	}
	return hard, free
}

// nodeResource returns the resource of a node that a key of a quota limits.
func nodeResource(key corev1.ResourceName) (corev1.ResourceName, bool) {
	if key == "count/pods" {
		return corev1.ResourcePods, true
	}
	for _, prefix := range []string{corev1.DefaultResourceRequestsPrefix, "limits."} {
		if name, ok := strings.CutPrefix(string(key), prefix); ok {
			return corev1.ResourceName(name), name != string(corev1.ResourceStorage)
		}
	}
	_, basic := generous[key]
	return key, basic || strings.HasPrefix(string(key), corev1.ResourceHugePagesPrefix)
}

// NodeCondition returns the zero condition if there is none, or no node.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	if node != nil {
		if at := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); at >= 0 {
			return node.Status.Conditions[at]
		}
	}
	return corev1.NodeCondition{}
}

// Requests returns what a pod takes of a node, itself included.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}
