package binder

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// poolGrace is how long a node that may lack room leaves a pod to the others of its pool.
const poolGrace = 3 * time.Second

var providerTaint = marks.NodeTaint()

// isCandidate reports whether an unbound pod is ready to be scheduled, and asks for a virtual node like this one.
func isCandidate(node translate.NodeLabels, pod *corev1.Pod) bool {
	ended := pod.DeletionTimestamp != nil || kinds.PodOutcome(pod) != kinds.Unfinished
	if ended || len(pod.Spec.SchedulingGates) > 0 {
		return false
	}
	return placement.OptedIn(node, pod) && node.Select(&pod.Spec).Matches
}

// responsible says whose job it is to bind a pod.
type responsible int

const (
	hostScheduler responsible = iota
	farnode
	// farnodeUnlessAnotherNodeMatches is for a pod that merely tolerates the node. If another node
	// has the labels that it selects, it waits for that one.
	farnodeUnlessAnotherNodeMatches
)

// whoBinds leaves a pod that tolerates the node's taint to the host's scheduler, until that gives up on it.
func whoBinds(node translate.NodeLabels, pod *corev1.Pod) responsible {
	tolerant := tolerates(pod, providerTaint)
	switch {
	case tolerant && !isUnschedulable(pod):
		return hostScheduler
	case node.Select(&pod.Spec).OptedIn:
		return farnode
	case tolerant:
		return farnodeUnlessAnotherNodeMatches
	default:
		return hostScheduler
	}
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Background(), &taint, false)
	})
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func matchesAnotherNode(pod *corev1.Pod, nodes []metav1.PartialObjectMetadata, ownName string) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return slices.ContainsFunc(nodes, func(n metav1.PartialObjectMetadata) bool {
		matches, _ := affinity.Match(&corev1.Node{ObjectMeta: n.ObjectMeta}) // An affinity that is not valid matches no node.
		return matches && n.Name != ownName
	})
}

// room is the node's capacity as it applies to one pod.
type room struct {
	capacity placement.Capacity
	// exclusive says that no other node could take the pod.
	exclusive bool
	// yieldFor is how much longer any shortage at all leaves the pod to other nodes.
	yieldFor time.Duration
}

func roomFor(capacity placement.Capacity, exclusive bool, podAge time.Duration) room {
	r := room{capacity: capacity, exclusive: exclusive}
	if !exclusive {
		r.yieldFor = max(poolGrace-podAge, 0)
	}
	return r
}

// shortage is a resource of which the node has too little for a pod.
type shortage struct {
	name            corev1.ResourceName
	needed, offered resource.Quantity
}

// shortageFor returns the first shortage, by name, that keeps a pod unbound, or nil.
func (r room) shortageFor(requests, used corev1.ResourceList) *shortage {
	free := quota.SubtractWithNonNegativeResult(r.capacity.Allocatable, used)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if needed := requests[name]; needed.Cmp(free[name]) > 0 && r.isEnforced(name) {
			return &shortage{name: name, needed: needed, offered: r.capacity.Allocatable[name]}
		}
	}
	return nil
}

// isEnforced reports whether a lack of a resource keeps the pod unbound. A pod that can go nowhere else is sent on,
// to wait or fail in the remote's own words, and so that the remote's autoscaler sees it.
func (r room) isEnforced(name corev1.ResourceName) bool {
	if r.yieldFor > 0 {
		return true
	}
	switch r.capacity.Origin(name) {
	case placement.FromConfig:
		return true
	case placement.FromQuota:
		return !r.exclusive
	case placement.FromNodes:
		total := r.capacity.Total[name]
		return !r.exclusive && total.IsZero()
	default:
		return false
	}
}
