package budgets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// cordonPriority is how long after its cordon a node of the host is taken to be under a drain. One may stay cordoned for days.
const cordonPriority = 10 * time.Minute

// removalTaints are on a node for as long as Cluster Autoscaler or Karpenter drains it.
var removalTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}

// selectedBy returns the pods that a budget covers and that have not ended. With no selector it covers none.
func selectedBy(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (covered []*corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return nil
	}
	for _, pod := range pods {
		if kinds.PodOutcome(pod) == kinds.Unfinished && selector.Matches(labels.Set(pod.Labels)) {
			covered = append(covered, pod)
		}
	}
	return covered
}

// siteOf says where a host pod runs, by what every node can read of it.
func siteOf(pod *corev1.Pod) site {
	if marks.IsShadow(pod) {
		return site{pod.Labels[marks.ShadowLabel], pod.Annotations[marks.RemoteNamespaceAnnotation]}
	}
	// A pool's pod has its copy before it is bound.
	record := marks.RecordOf(pod)
	if record.HasCopy() && record.Node == cmp.Or(pod.Spec.NodeName, record.Node) {
		return site{record.Node, record.Copy.Namespace}
	}
	return site{}
}

// A replica is one of a budget's pods, on any node of the host.
type replica struct {
	site site
	node string
	// healthy is as Kubernetes' disruption controller has it.
	healthy, shadow bool
}

func replicasOf(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (replicas []replica) {
	for _, pod := range selectedBy(budget, pods) {
		// The eviction API lists a pod on the budget before it deletes it.
		_, evicted := budget.Status.DisruptedPods[pod.Name]
		at := siteOf(pod)
		replicas = append(replicas, replica{
			site: at, node: cmp.Or(at.node, pod.Spec.NodeName), shadow: marks.IsShadow(pod),
			healthy: !evicted && pod.DeletionTimestamp == nil && kinds.IsPodReady(pod),
		})
	}
	return replicas
}

// desiredHealthy returns the whole number of pods that a budget keeps, or why the host's count cannot be trusted.
func desiredHealthy(budget *policyv1.PodDisruptionBudget, replicas []replica) (int32, error) {
	const remedy = "; give minAvailable as a whole number"
	status, allowed := budget.Status, meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
	isWhole := budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.Int
	switch {
	case isWhole:
		return budget.Spec.MinAvailable.IntVal, nil
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		return 0, fmt.Errorf("the host cannot count its pods: %s%s", allowed.Message, remedy)
	case status.ObservedGeneration < budget.Generation:
		return 0, errors.New("the host's disruption controller has not yet worked out its status")
	case status.ExpectedPods == 0:
		return 0, errors.New("the host expects no pod for it, as when they have no controller" + remedy)
	case countShadows(replicas) > status.ExpectedPods:
		// A shadow's controller is the job, whose scale may count groups of pods.
		return 0, errors.New("the host expects fewer pods for it than its jobs have" + remedy)
	}
	return status.DesiredHealthy, nil
}

func countShadows(replicas []replica) (count int32) {
	for _, r := range replicas {
		if r.shadow {
			count++
		}
	}
	return count
}

// A surveyor counts a budget's pods for the twin at one site.
type surveyor struct {
	self site
	// node returns one of the host's, or nil. It is asked only if a healthy pod is at another site.
	node func(name string) *corev1.Node
	now  time.Time
}

// count also returns how soon the census changes by time alone, or 0.
func (s surveyor) count(replicas []replica, desired int32) (c census, recheck time.Duration) {
	c = census{desired: desired, healthy: map[site]int32{}}
	alone := !hasHealthyElsewhere(replicas, s.self)
	for _, r := range replicas {
		if !r.healthy {
			continue
		}
		if alone {
			c.healthy[r.site]++
			continue
		}
		node := s.node(r.node)
		// The twin of a node that is out of touch may be open, and the host would not hear of an eviction there.
		if r.site != (site{}) && !isInTouch(node) {
			continue
		}
		c.healthy[r.site]++
		// A node is often cordoned just so that its own remote can be drained.
		if draining, left := isDraining(node, s.now); draining && r.node != s.self.node {
			c.draining++
			recheck = sooner(recheck, left)
		}
	}
	return c, recheck
}

func hasHealthyElsewhere(replicas []replica, self site) bool {
	return slices.ContainsFunc(replicas, func(r replica) bool { return r.healthy && r.site != self })
}

// isInTouch reports whether a virtual node's farnode runs and reaches its remote.
func isInTouch(node *corev1.Node) bool {
	holds := func(kind corev1.NodeConditionType) bool {
		return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue
		})
	}
	return node != nil && holds(corev1.NodeReady) && holds(marks.RemoteReachable)
}

// isDraining reports whether the host is likely to evict a node's pods, and for how long yet if that has an end.
func isDraining(node *corev1.Node, now time.Time) (draining bool, left time.Duration) {
	if node == nil {
		return false, 0
	}
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(removalTaints, t.Key) }) {
		return true, 0
	}
	// The host adds this taint, with the time, a moment after the cordon.
	at := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	if !node.Spec.Unschedulable || at < 0 {
		return node.Spec.Unschedulable, 0
	}
	if added := node.Spec.Taints[at].TimeAdded; added != nil {
		left = max(0, added.Add(cordonPriority).Sub(now))
	}
	return left > 0, left
}

// sooner returns the shorter of two waits, where 0 is none.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// trimPod keeps what a census reads, as these are all the pods of a namespace.
func trimPod(pod *corev1.Pod) bool {
	annotations := map[string]string{}
	for _, key := range []string{marks.RecordAnnotation, marks.RemoteNamespaceAnnotation} {
		if value, found := pod.Annotations[key]; found {
			annotations[key] = value
		}
	}
	trimmed := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			DeletionTimestamp: pod.DeletionTimestamp, Labels: pod.Labels, Annotations: annotations,
		},
		Spec:   corev1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName},
		Status: corev1.PodStatus{Phase: pod.Status.Phase},
	}
	if ready := kinds.PodReadiness(pod); ready != nil {
		trimmed.Status.Conditions = []corev1.PodCondition{*ready}
	}
	*pod = trimmed
	return kinds.PodOutcome(pod) == kinds.Unfinished
}

// trimNode keeps what a census reads.
func trimNode(node *corev1.Node) bool {
	*node = corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion},
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status:     corev1.NodeStatus{Conditions: node.Status.Conditions},
	}
	return true
}
