package binder

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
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
	if madeFor := placement.DaemonNode(pod); madeFor != "" {
		return madeFor == node[marks.ClusterLabel]
	}
	return placement.OptedIn(node, pod) && node.Select(&pod.Spec).Matches
}

// responsible says whose job it is to bind a pod.
type responsible int

const (
	hostScheduler responsible = iota
	farnode
	// bestVirtualNode is for a pod that tolerates the taint, and selects several virtual nodes. Its other selectors may choose among them.
	bestVirtualNode
	// bestOfAllNodes is for a pod that merely tolerates the taint, and that the host's scheduler cannot place.
	bestOfAllNodes
)

// whoBinds leaves a pod that merely tolerates the node's taint to the host's scheduler, until that gives up on it.
func whoBinds(node translate.NodeLabels, pod *corev1.Pod) responsible {
	selection, tolerant := node.Select(&pod.Spec), tolerates(pod, providerTaint)
	switch {
	case selection.Cluster != "" || placement.DaemonNode(pod) != "":
		return farnode
	case selection.OptedIn && tolerant:
		return bestVirtualNode
	case selection.OptedIn:
		return farnode
	case tolerant && isUnschedulable(pod):
		return bestOfAllNodes
	default:
		return hostScheduler
	}
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Background(), &taint, false)
	})
}

// isUnschedulable is false once the scheduler has begun to make room for the pod on a real node.
func isUnschedulable(pod *corev1.Pod) bool {
	return pod.Status.NominatedNodeName == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// interest says how far this node should go to take a pod.
type interest int

const (
	leave interest = iota
	take
	// takeIfItFits is for a pod that can also wait for a real node.
	takeIfItFits
)

// interestAmong does what a scheduler would with a pod's selectors, counting the labels that virtual nodes withhold.
// If no node has them all, some must be meant for the remote's nodes, and the pod goes to a virtual node that has the most.
func interestAmong(pod *corev1.Pod, nodes []metav1.PartialObjectMetadata, ownName string) interest {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	var own, otherVirtual, machine bool
	var ownLabels, othersLabels int
	for _, node := range nodes {
		meta := metav1.ObjectMeta{Name: node.Name, Labels: labels.Merge(node.Labels, placement.WithheldLabels(&node))}
		matches, _ := affinity.Match(&corev1.Node{ObjectMeta: meta}) // An affinity that is not valid matches no node.
		switch {
		case node.Name == ownName:
			own, ownLabels = matches, countAskedFor(pod, meta.Labels)
		case node.Labels[marks.ClusterLabel] != "":
			otherVirtual, othersLabels = otherVirtual || matches, max(othersLabels, countAskedFor(pod, meta.Labels))
		default:
			machine = machine || matches
		}
	}
	switch {
	case own && machine && lacksOnlyRoom(pod):
		return takeIfItFits
	case machine:
		return leave
	case own:
		return take
	case otherVirtual || othersLabels > ownLabels:
		return leave
	default:
		return take
	}
}

// countAskedFor counts the labels of a node that a pod names, with their values.
func countAskedFor(pod *corev1.Pod, nodeLabels map[string]string) (count int) {
	for key, value := range nodeLabels {
		asksForIt := func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == key && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, value)
		}
		inTerm := func(term corev1.NodeSelectorTerm) bool { return slices.ContainsFunc(term.MatchExpressions, asksForIt) }
		selected, has := pod.Spec.NodeSelector[key]
		if bySelector := has && selected == value; bySelector || slices.ContainsFunc(translate.RequiredTerms(&pod.Spec), inTerm) {
			count++
		}
	}
	return count
}

// lacksOnlyRoom reports whether the scheduler would have chosen a virtual node if that had shown room. It never gets as far as
// counting pods for one that waits for a claim or for its gang, and it checks the affinity to other pods only after that.
func lacksOnlyRoom(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	if a != nil && a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && strings.Contains(c.Message, "Too many pods")
	})
}

// room is the node's capacity as it applies to one pod.
type room struct {
	capacity placement.Capacity
	// exclusive says that no other node could take the pod.
	exclusive bool
	// yieldFor is how much longer any shortage at all leaves the pod to other nodes.
	yieldFor time.Duration
	// strict says that any shortage at all does so for good.
	strict bool
}

func roomFor(capacity placement.Capacity, exclusive bool, podAge time.Duration) room {
	r := room{capacity: capacity, exclusive: exclusive}
	if !exclusive {
		r.yieldFor = max(poolGrace-podAge, 0)
	}
	return r
}

// lacks returns the first resource, by name, of which a pod needs more than the node offers, if that keeps it unbound.
func (r room) lacks(requests corev1.ResourceList) (pool.Shortage, bool) {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if needed, total := requests[name], r.capacity.Total[name]; needed.Cmp(total) > 0 && r.isEnforced(name) {
			origin := r.capacity.Origin(name)
			return pool.Shortage{Resource: name, Origin: origin, Needed: pool.AmountOf(name, needed), Total: pool.AmountOf(name, total)}, true
		}
	}
	return pool.Shortage{}, false
}

// overflows reports whether the pod goes even if the remote's nodes are full.
func (r room) overflows() bool { return !r.strict && r.yieldFor == 0 }

// waitsOnNode reports whether a pod is bound although it is short of something, and goes on waiting there.
func (r room) waitsOnNode(short pool.Shortage) bool {
	return r.exclusive && short.Resource != "" && short.Origin != placement.FromConfig
}

// isEnforced reports whether a lack of a resource keeps the pod unbound. A pod that can go nowhere else is bound,
// to wait on the node for its quota, or so that the remote's autoscaler sees it.
func (r room) isEnforced(name corev1.ResourceName) bool {
	if !r.overflows() {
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
