package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Origin says where the amount of a resource comes from, and so how strict a limit it is.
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

// Readings are what a capacity is worked out from.
type Readings struct {
	Configured corev1.ResourceList
	Nodes      []*corev1.Node
	// Quotas has an entry for each remote namespace that the node may use.
	Quotas map[string][]*corev1.ResourceQuota
	// Ours is what the node's own pods request in each of those namespaces.
	Ours map[string]corev1.ResourceList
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

// nodeSum adds up the remote's nodes that take work.
func (r Readings) nodeSum() corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, node := range r.Nodes {
		if TakesCopies(node) {
			sum = quota.Add(sum, node.Status.Allocatable)
		}
	}
	return sum
}

// TakesCopies reports whether a node of the remote can run work.
func TakesCopies(node *corev1.Node) bool {
	ready := NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
	// A copy loses its toleration for virtual nodes, so it cannot go to the remote's own.
	reserved := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "node-role.kubernetes.io/control-plane" || t.Key == marks.ProviderTaint
	})
	return ready && !node.Spec.Unschedulable && !reserved
}

// NodeCondition returns a node's condition of one type. It is the zero condition if there is none, or no node.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	if node == nil {
		return corev1.NodeCondition{}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// Requests returns what a pod takes of a node, counting the pod itself.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}
