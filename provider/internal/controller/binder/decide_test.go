package binder

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

var east = translate.NodeLabels{marks.ClusterLabel: "east"}

func podFor(cluster string, tolerations ...corev1.Toleration) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: tolerations}}
	if cluster != "" {
		pod.Spec.NodeSelector = map[string]string{marks.ClusterLabel: cluster}
	}
	return pod
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func TestOnlyAPodThatIsReadyAndAsksForTheNodeIsACandidate(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want bool
	}{
		"it selects the node": {func(*corev1.Pod) {}, true},
		"it selects another":  {func(p *corev1.Pod) { p.Spec.NodeSelector[marks.ClusterLabel] = "west" }, false},
		"it selects none":     {func(p *corev1.Pod) { p.Spec.NodeSelector = nil }, false},
		"it is gated":         {func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }, false},
		"it is being deleted": {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, false},
		"it has failed":       {func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, false},
	} {
		pod := podFor("east")
		c.edit(pod)
		if got := isCandidate(east, pod); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestAPodThatToleratesTheTaintIsTheSchedulersUntilThatGivesUp(t *testing.T) {
	byValue := corev1.Toleration{Key: marks.ProviderTaint, Value: marks.ProviderValue}
	everything := corev1.Toleration{Operator: corev1.TolerationOpExists}
	otherValue := corev1.Toleration{Key: marks.ProviderTaint, Value: "other"}
	otherEffect := corev1.Toleration{Key: marks.ProviderTaint, Value: marks.ProviderValue, Effect: corev1.TaintEffectNoExecute}
	for name, c := range map[string]struct {
		pod           *corev1.Pod
		unschedulable bool
		want          responsible
	}{
		"a selector alone":                  {podFor("east"), false, farnode},
		"a toleration":                      {podFor("east", byValue), false, hostScheduler},
		"a toleration of every taint":       {podFor("east", everything), false, hostScheduler},
		"a toleration of another value":     {podFor("east", otherValue), false, farnode},
		"a toleration of another effect":    {podFor("east", otherEffect), false, farnode},
		"the scheduler has given up":        {podFor("east", byValue), true, farnode},
		"it has given up, with no selector": {podFor("", byValue), true, farnodeUnlessAnotherNodeMatches},
		"neither selector nor toleration":   {podFor("", otherEffect), true, hostScheduler},
	} {
		if c.unschedulable {
			c.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		}
		if got := whoBinds(east, c.pod); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyTheLabelsOfOtherNodesMakeAPodWaitForThem(t *testing.T) {
	nodes := []metav1.PartialObjectMetadata{
		{ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{"disk": "nvme"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "real", Labels: map[string]string{"disk": "ssd"}}},
	}
	for disk, want := range map[string]bool{"ssd": true, "nvme": false, "tape": false} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"disk": disk}}}
		if got := matchesAnotherNode(pod, nodes, "east"); got != want {
			t.Errorf("%s: got %t, want %t", disk, got, want)
		}
	}
}

func TestWhichShortageKeepsAPodUnbound(t *testing.T) {
	configured := placement.Readings{Configured: cpu("4")}
	underQuota := placement.Readings{Quotas: map[string][]*corev1.ResourceQuota{"a": {{Spec: corev1.ResourceQuotaSpec{Hard: cpu("4")}}}}}
	machines := placement.Readings{Nodes: []*corev1.Node{{Status: corev1.NodeStatus{
		Allocatable: cpu("4"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}}}
	const gpu = "nvidia.com/gpu"
	oneGPU := corev1.ResourceList{gpu: resource.MustParse("1")}
	for name, c := range map[string]struct {
		readings  placement.Readings
		requests  corev1.ResourceList
		exclusive bool
		age       time.Duration
		want      corev1.ResourceName
	}{
		"a pod that just fits is bound":       {configured, cpu("1"), false, 0, ""},
		"the config holds any pod":            {configured, cpu("2"), true, poolGrace, "cpu"},
		"a quota holds a pool's pod":          {underQuota, cpu("2"), false, poolGrace, "cpu"},
		"but not one with no other node":      {underQuota, cpu("2"), true, 0, ""},
		"full nodes hold a pool's new pod":    {machines, cpu("2"), false, poolGrace - time.Second, "cpu"},
		"but not for long, as they may grow":  {machines, cpu("2"), false, poolGrace, ""},
		"nodes with no GPU hold a pool's pod": {machines, oneGPU, false, poolGrace, gpu},
		"but not one that names this node":    {machines, oneGPU, true, 0, ""},
		"a guess holds no pod for long":       {placement.Readings{}, oneGPU, false, poolGrace, ""},
	} {
		var got corev1.ResourceName
		if short := roomFor(c.readings.Capacity(), c.exclusive, c.age).shortageFor(c.requests, cpu("3")); short != nil {
			got = short.name
		}
		if got != c.want {
			t.Errorf("%s: short of %q, want %q", name, got, c.want)
		}
	}
}
