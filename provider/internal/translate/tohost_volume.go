package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// provisionedBy has the host's volume controller leave a released volume to its provisioner.
const provisionedBy = "pv.kubernetes.io/provisioned-by"

// PlaceholderVolume returns the volume that a host claim with a twin is bound to. It has no disk behind it.
//
// Its affinity keeps the host's scheduler from giving a real node to a pod that uses the claim. The host attaches nothing
// for the virtual node, which does not ask for that. The volume outlives its claim, and so records the deletion while farnode is down.
func PlaceholderVolume(claim *corev1.PersistentVolumeClaim, twin marks.Twin, reclaim corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	onTheNode := corev1.NodeSelectorRequirement{Key: marks.ClusterLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{twin.Node}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: marks.VolumeName(twin.Node, claim.UID), Labels: map[string]string{marks.ClusterLabel: twin.Node},
			Annotations: map[string]string{provisionedBy: marks.VolumeProvisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName: ClassOf(claim), PersistentVolumeReclaimPolicy: reclaim,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: marks.VolumeClaimKind, Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: marks.VolumeDriver, VolumeHandle: twin.String()},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onTheNode}}},
			}},
		},
	}
}

// VolumeState is how a placeholder volume and its twin are, in one word.
type VolumeState string

// The states. All but the last two are also the reasons of the condition marks.TwinReady.
const (
	// VolumePending has no disk on the remote yet.
	VolumePending VolumeState = "Pending"
	VolumeBound   VolumeState = "Bound"
	// VolumeLost had a twin that the remote no longer has.
	VolumeLost VolumeState = "Lost"
	// VolumeUnknown has a twin that farnode may not read.
	VolumeUnknown      VolumeState = "Unknown"
	VolumeResizeFailed VolumeState = "ResizeFailed"
	// VolumeReleased has no host claim any more.
	VolumeReleased VolumeState = "Released"
)

// VolumeStates lists them all.
var VolumeStates = []VolumeState{VolumePending, VolumeBound, VolumeLost, VolumeUnknown, VolumeResizeFailed, VolumeReleased}

// IsVolumeOf reports whether a volume is set aside for this very claim. Either may be nil.
func IsVolumeOf(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return volume != nil && claim != nil && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
}

// StateOfVolume reads what farnode last said on the host. claim is the one of the name that the volume refers to, or nil.
func StateOfVolume(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) (state VolumeState, message string) {
	if !IsVolumeOf(volume, claim) {
		return VolumeReleased, "its claim has been deleted, and its reclaim policy is " + string(volume.Spec.PersistentVolumeReclaimPolicy)
	}
	ready := ClaimCondition(claim, marks.TwinReady)
	state = VolumeState(ready.Reason)
	if !slices.Contains(VolumeStates, state) {
		return VolumePending, "farnode has yet to report on its twin"
	}
	for _, kind := range []corev1.PersistentVolumeClaimConditionType{
		corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError,
	} {
		if failed := ClaimCondition(claim, kind); state == VolumeBound && failed.Status == corev1.ConditionTrue {
			return VolumeResizeFailed, failed.Message
		}
	}
	return state, ready.Message
}

// ClaimCondition returns a claim's condition of a type, or the zero one.
func ClaimCondition(claim *corev1.PersistentVolumeClaim, kind corev1.PersistentVolumeClaimConditionType) corev1.PersistentVolumeClaimCondition {
	for _, condition := range claim.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PersistentVolumeClaimCondition{}
}
