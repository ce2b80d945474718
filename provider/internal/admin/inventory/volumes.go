package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Volume is a placeholder volume of the host, whose data is on a node's remote.
type Volume struct {
	Name string `json:"name"`
	// Claim and Twin are written as NAMESPACE/NAME. Claim is empty for a volume that waits for one.
	Claim    string                `json:"claim,omitempty"`
	Twin     string                `json:"twin"`
	Capacity string                `json:"capacity"`
	State    translate.VolumeState `json:"state"`
	Message  string                `json:"message,omitempty"`
	// Retained says that its twin is meant to outlive its claim.
	Retained bool `json:"retained,omitempty"`
}

// Volumes returns those of a node, in the order of their claims. It needs nothing of the remote.
func (i *Inventory) Volumes(ctx context.Context, node string) ([]Volume, error) {
	core := i.host.Core.CoreV1()
	volumes, err := List[*corev1.PersistentVolume](ctx, core.PersistentVolumes().List, "")
	if err != nil && !i.GoesWithout(volumesResource, err) {
		return nil, fmt.Errorf("listing persistentvolumes on the host: %w", err)
	}
	volumes = slices.DeleteFunc(volumes, func(volume *corev1.PersistentVolume) bool {
		twin, _ := marks.TwinOf(volume)
		return twin.Node != node
	})
	if len(volumes) == 0 {
		return nil, nil
	}
	claims, err := List[*corev1.PersistentVolumeClaim](ctx, core.PersistentVolumeClaims(metav1.NamespaceAll).List, "")
	if i.GoesWithout(claimsResource, err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing persistentvolumeclaims on the host: %w", err)
	}
	return describeVolumes(volumes, claims), nil
}

func describeVolumes(volumes []*corev1.PersistentVolume, claims []*corev1.PersistentVolumeClaim) (all []Volume) {
	byUID := map[types.UID]*corev1.PersistentVolumeClaim{}
	for _, claim := range claims {
		byUID[claim.UID] = claim
	}
	for _, volume := range volumes {
		twin, _ := marks.TwinOf(volume)
		v := Volume{
			Name: volume.Name, Twin: twin.NamespacedName.String(), Capacity: volume.Spec.Capacity.Storage().String(),
			Retained: volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete,
		}
		var claim *corev1.PersistentVolumeClaim
		if ref := volume.Spec.ClaimRef; ref != nil {
			v.Claim, claim = ref.Namespace+"/"+ref.Name, byUID[ref.UID]
		}
		v.State, v.Message = translate.StateOfVolume(volume, claim)
		all = append(all, v)
	}
	slices.SortFunc(all, func(a, b Volume) int { return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.Name, b.Name)) })
	return all
}
