package placement

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file says what the Node object shows of the node's labels and capacity. The host's scheduler, DaemonSets and
// autoscalers take a Node for one of their machines, so what would mislead them goes into annotations.

// withheldKeys are labels by which workloads may select the node, and which the Node does not have.
// Most DaemonSets select the first. Each of the others would make the node an empty domain in the host's own spreads.
var withheldKeys = []string{
	corev1.LabelOSStable, BetaOSLabel, corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
}

// BetaOSLabel is one that the host adds to each Node that has kubernetes.io/os.
const BetaOSLabel = "beta.kubernetes.io/os"

// PublishLabels splits the node's labels into those for the Node object, and those for marks.LabelsAnnotation.
func PublishLabels(own translate.NodeLabels) (shown, withheld labels.Set) {
	shown, withheld = labels.Set{corev1.LabelOSStable: "linux", BetaOSLabel: "linux"}, labels.Set{}
	maps.Copy(shown, own)
	for _, key := range withheldKeys {
		if value, has := shown[key]; has {
			withheld[key] = value
			delete(shown, key)
		}
	}
	return shown, withheld
}

// WithheldLabels returns the labels that a virtual node answers to without showing them.
func WithheldLabels(node metav1.Object) labels.Set {
	withheld, _ := labels.ConvertSelectorToLabelsMap(node.GetAnnotations()[marks.LabelsAnnotation]) // Only farnode writes it.
	return withheld
}

// maxShownCPU is what the usual autoscaler of a cluster's DNS counts as one node. It adds a replica for each 256 allocatable cores.
var maxShownCPU = resource.MustParse("16")

// nominal amounts are shown for those that are not known. They are not zero, since kubectl divides by them.
// Only the count of pods keeps its guess: nothing scales by it, and the usual alerts divide by it.
var nominal = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("1"),
	corev1.ResourceMemory: resource.MustParse("1Gi"),
	corev1.ResourcePods:   generous[corev1.ResourcePods],
}

// Published is a Capacity as the Node object shows it.
type Published struct {
	Capacity, Allocatable corev1.ResourceList
	// Annotation is for marks.AllocatableAnnotation.
	Annotation string
}

// Publish offers the host's scheduler no pod at all. No taint keeps off a pod that tolerates everything, and the
// scheduler would prefer this node as the emptiest. farnode binds the pods that are meant for it.
func (c Capacity) Publish() Published {
	p, known := Published{Capacity: maps.Clone(nominal), Allocatable: maps.Clone(nominal)}, corev1.ResourceList{}
	for name, total := range c.Total {
		if c.origins[name] != Unknown {
			p.Capacity[name], p.Allocatable[name], known[name] = total, c.Allocatable[name], c.Allocatable[name]
		}
	}
	p.Allocatable[corev1.ResourcePods] = resource.MustParse("0")
	if p.Allocatable.Cpu().Cmp(maxShownCPU) > 0 {
		p.Allocatable[corev1.ResourceCPU] = maxShownCPU
	}
	text, err := json.Marshal(known)
	utilruntime.Must(err)
	p.Annotation = string(text)
	return p
}

// KnownAllocatable returns what a virtual node really has to allocate, of each resource whose amount it knows.
func KnownAllocatable(node metav1.Object) (known corev1.ResourceList) {
	if err := json.Unmarshal([]byte(node.GetAnnotations()[marks.AllocatableAnnotation]), &known); err != nil {
		return nil
	}
	return known
}
