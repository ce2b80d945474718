package translate

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// PodPatch is a strategic merge patch for a pod on the remote.
type PodPatch struct {
	// Subresources is empty for the pod itself.
	Subresources []string
	Data         []byte
	// Sent is the marks.SentAnnotation that it writes, if any.
	Sent string
}

type podPatch struct {
	Metadata struct {
		// UID makes the patch fail on another pod of the same name.
		UID         types.UID               `json:"uid"`
		Labels      map[string]*string      `json:"labels,omitempty"`
		Annotations map[string]*string      `json:"annotations,omitempty"`
		Owners      []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
	Spec struct {
		InitContainers        []containerPatch             `json:"initContainers,omitempty"`
		Containers            []containerPatch             `json:"containers,omitempty"`
		EphemeralContainers   []corev1.EphemeralContainer  `json:"ephemeralContainers,omitempty"`
		ActiveDeadlineSeconds *int64                       `json:"activeDeadlineSeconds,omitempty"`
		Tolerations           []corev1.Toleration          `json:"tolerations,omitempty"`
		Resources             *corev1.ResourceRequirements `json:"resources,omitempty"`
		SchedulingGates       []gatePatch                  `json:"schedulingGates,omitempty"`
	} `json:"spec,omitzero"`
}

type containerPatch struct {
	Name      string                       `json:"name"`
	Image     string                       `json:"image,omitempty"`
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

type gatePatch struct {
	Name      string `json:"name"`
	Directive string `json:"$patch"`
}

// on encodes the patch for this very copy.
func (p podPatch) on(copied *corev1.Pod, subresources ...string) (PodPatch, error) {
	p.Metadata.UID = copied.UID
	data, err := json.Marshal(p)
	return PodPatch{Subresources: subresources, Data: data, Sent: ptr.Deref(p.Metadata.Annotations[marks.SentAnnotation], "")}, err
}

// patchContainers lists every container of the copy if any changes: a patch that names only some can reorder them.
func (p *podPatch) patchContainers(copied *corev1.Pod, change func(*containerPatch)) {
	list := func(containers []corev1.Container) []containerPatch {
		patches := make([]containerPatch, len(containers))
		changed := false
		for i, c := range containers {
			patches[i].Name = c.Name
			change(&patches[i])
			changed = changed || patches[i] != containerPatch{Name: c.Name}
		}
		if !changed {
			return nil
		}
		return patches
	}
	p.Spec.InitContainers, p.Spec.Containers = list(copied.Spec.InitContainers), list(copied.Spec.Containers)
}

// Ungate returns the patch that lets a copy run.
func Ungate(copied *corev1.Pod) (PodPatch, error) {
	var p podPatch
	p.Metadata.Owners = WithItselfAsOwner(copied.OwnerReferences, copied, kinds.PodKind)
	p.Spec.SchedulingGates = []gatePatch{{Name: marks.Gate, Directive: "delete"}}
	return p.on(copied)
}
