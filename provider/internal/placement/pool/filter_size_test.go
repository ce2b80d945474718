package pool

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestEachPodMustFitOnOneNode(t *testing.T) {
	const device corev1.ResourceName = "example.com/gpu"
	devices := func(count int64) corev1.ResourceList {
		return corev1.ResourceList{device: *resource.NewQuantity(count, resource.DecimalSI)}
	}
	needing := func(count int64) corev1.PodSpec {
		return corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: devices(count)}}}}
	}
	job := func(sets ...translate.PodSet) Workload {
		return Workload{Demand: JobDemand(sets), Largest: largestPod(sets)}
	}
	const tooLarge = "has too little example.com/gpu on any one node: a pod needs 5, and the largest has 4"
	for name, c := range map[string]struct {
		workload   Workload
		providerID string
		origin     placement.Origin
		want       string
	}{
		"a pod that fills the largest":     {OfPod(&corev1.Pod{Spec: needing(4)}), "", placement.FromNodes, ""},
		"a pod that only the sum holds":    {OfPod(&corev1.Pod{Spec: needing(5)}), "", placement.FromNodes, tooLarge},
		"where larger nodes may come":      {OfPod(&corev1.Pod{Spec: needing(5)}), "aws:///zone/id", placement.FromNodes, ""},
		"where the config states the size": {OfPod(&corev1.Pod{Spec: needing(5)}), "", placement.FromConfig, ""},
		"a job of small pods":              {job(translate.PodSet{Count: 3, Spec: needing(2)}), "", placement.FromNodes, ""},
		"a job with a large one":           {job(translate.PodSet{Count: 1, Spec: needing(1)}, translate.PodSet{Count: 1, Spec: needing(5)}), "", placement.FromNodes, tooLarge},
		"of which it has no replica":       {job(translate.PodSet{Count: 1, Spec: needing(1)}, translate.PodSet{Spec: needing(5)}), "", placement.FromNodes, ""},
	} {
		var nodes []*corev1.Node
		for _, count := range []int64{4, 2} {
			nodes = append(nodes, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: c.providerID}, Status: corev1.NodeStatus{
				Allocatable: devices(count), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			}})
		}
		m := Member{Machines: MachinesOf(nodes)}
		m.Room = Room{"": LimitsOf(m.Machines.Allocatable, c.origin, Usage{})}
		if got := (Pool{}).Misfit(m, c.workload); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
