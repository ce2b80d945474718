package binder

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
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

func madeFor(node string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		name := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{name}}},
		}}}
	}
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func TestOnlyAPodThatIsReadyAndAsksForTheNodeIsACandidate(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want bool
	}{
		"it selects the node":              {func(*corev1.Pod) {}, true},
		"it selects another":               {func(p *corev1.Pod) { p.Spec.NodeSelector[marks.ClusterLabel] = "west" }, false},
		"it selects none":                  {func(p *corev1.Pod) { p.Spec.NodeSelector = nil }, false},
		"a DaemonSet made it for the node": {madeFor("east"), true},
		"a DaemonSet made it for another":  {madeFor("west"), false},
		"it is gated":                      {func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }, false},
		"it is being deleted":              {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, false},
		"it has failed":                    {func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, false},
	} {
		pod := podFor("east")
		c.edit(pod)
		if got := isCandidate(east, pod); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestAPodThatMerelyToleratesTheTaintIsTheSchedulersUntilThatGivesUp(t *testing.T) {
	byValue := corev1.Toleration{Key: marks.ProviderTaint, Value: marks.ProviderValue}
	everything := corev1.Toleration{Operator: corev1.TolerationOpExists}
	otherValue := corev1.Toleration{Key: marks.ProviderTaint, Value: "other"}
	otherEffect := corev1.Toleration{Key: marks.ProviderTaint, Value: marks.ProviderValue, Effect: corev1.TaintEffectNoExecute}
	inPool := func(tolerations ...corev1.Toleration) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{marks.PoolLabel: "gpu"}, Tolerations: tolerations}}
	}
	nominated := podFor("", byValue)
	nominated.Status.NominatedNodeName = "real"
	for name, c := range map[string]struct {
		pod           *corev1.Pod
		unschedulable bool
		want          responsible
	}{
		"a selector alone":                {podFor("east"), false, farnode},
		"a toleration too":                {podFor("east", byValue), false, farnode},
		"a pool alone":                    {inPool(), false, farnode},
		"a pool and a toleration":         {inPool(byValue), false, bestVirtualNode},
		"a pool and every toleration":     {inPool(everything), false, bestVirtualNode},
		"a pool and another value":        {inPool(otherValue), false, farnode},
		"a toleration alone":              {podFor("", byValue), false, hostScheduler},
		"the scheduler has given up":      {podFor("", byValue), true, bestOfAllNodes},
		"it is making room":               {nominated, true, hostScheduler},
		"neither selector nor toleration": {podFor("", otherEffect), true, hostScheduler},
	} {
		if c.unschedulable {
			c.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		}
		if got := whoBinds(east, c.pod); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func refusedWith(message string, selector map[string]string) *corev1.Pod {
	unschedulable := corev1.PodCondition{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}
	return &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: selector}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{unschedulable}}}
}

func TestATolerantPodGoesWhereItsSelectorsFitOrElseToTheRemotesNodes(t *testing.T) {
	virtual := func(name string) metav1.PartialObjectMetadata {
		return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{marks.ClusterLabel: name, "type": "virtual-kubelet"},
			Annotations: map[string]string{marks.LabelsAnnotation: "os=linux,hostname=" + name},
		}}
	}
	nodes := []metav1.PartialObjectMetadata{
		virtual("east"), virtual("west"), {ObjectMeta: metav1.ObjectMeta{Name: "real", Labels: map[string]string{"disk": "ssd", "os": "linux"}}},
	}
	for selector, want := range map[string]interest{
		"": takeIfItFits, "os=linux": takeIfItFits, "type=virtual-kubelet": take, "hostname=east": take, "disk=tape": take,
		"hostname=west": leave, "disk=ssd": leave, "hostname=east,gpu=a100": take, "hostname=west,gpu=a100": leave,
	} {
		asked, err := labels.ConvertSelectorToLabelsMap(selector)
		if got := interestAmong(refusedWith("1 Insufficient cpu, 2 Too many pods", asked), nodes, "east"); err != nil || got != want {
			t.Errorf("%q: got %d, want %d (%v)", selector, got, want, err)
		}
	}
	nextToAnother := refusedWith("2 Too many pods", nil)
	nextToAnother.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: "hostname"}},
	}}
	for awaited, pod := range map[string]*corev1.Pod{
		"a claim": refusedWith("pod has unbound immediate PersistentVolumeClaims", nil), "another pod": nextToAnother,
	} {
		if interestAmong(pod, nodes, "east") != leave {
			t.Errorf("a pod that waits for %s is taken", awaited)
		}
	}
}

func TestAPodThatCanWaitForARealNodeNeedsAllThatItAsksFor(t *testing.T) {
	r := roomFor(placement.Readings{}.Capacity(), false, poolGrace)
	r.strict = true
	_, lacksGPU := r.lacks(corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")})
	if _, lacksCPU := r.lacks(cpu("64")); !lacksGPU || lacksCPU {
		t.Error("a remote of which nothing is known must take its CPUs, and not its GPU")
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
		"a pod that just fits is bound":       {configured, cpu("4"), false, 0, ""},
		"the config holds any pod":            {configured, cpu("5"), true, poolGrace, "cpu"},
		"a quota holds a pool's pod":          {underQuota, cpu("5"), false, poolGrace, "cpu"},
		"but not one with no other node":      {underQuota, cpu("5"), true, 0, ""},
		"small nodes hold a pool's new pod":   {machines, cpu("5"), false, poolGrace - time.Second, "cpu"},
		"but not for long, as they may grow":  {machines, cpu("5"), false, poolGrace, ""},
		"nodes with no GPU hold a pool's pod": {machines, oneGPU, false, poolGrace, gpu},
		"but not one that names this node":    {machines, oneGPU, true, 0, ""},
		"a guess holds no pod for long":       {placement.Readings{}, oneGPU, false, poolGrace, ""},
	} {
		if short, _ := roomFor(c.readings.Capacity(), c.exclusive, c.age).lacks(c.requests); short.Resource != c.want {
			t.Errorf("%s: short of %q, want %q", name, short.Resource, c.want)
		}
	}
}

func TestOnlyTheConfigKeepsAPodThatNamesTheNodeFromWaitingOnIt(t *testing.T) {
	for origin, want := range map[placement.Origin]bool{placement.FromConfig: false, placement.FromQuota: true, placement.FromNodes: true} {
		short := pool.Shortage{Resource: corev1.ResourceCPU, Origin: origin}
		if (room{exclusive: true}).waitsOnNode(short) != want || (room{}).waitsOnNode(short) {
			t.Errorf("a shortage of origin %d is judged wrongly", origin)
		}
	}
}
