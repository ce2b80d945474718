package marks

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// VolumeClaimKind is the kind of the twin that a host PersistentVolumeClaim has on the remote.
	VolumeClaimKind = "PersistentVolumeClaim"
	// VolumeClaimResource stands for those twins in an anchor.
	VolumeClaimResource = "persistentvolumeclaims"

	// VolumeProvisioner is the provisioner of a StorageClass whose claims only ever get a twin.
	VolumeProvisioner = Prefix + "remote"
	// VolumeDriver marks the placeholder volume that such a claim is bound to on the host. No node has this CSI driver.
	VolumeDriver = "remote.farnode.dev"

	// TwinAnnotation shows a host claim's owner where the data is. Users can change it, so farnode never reads it.
	TwinAnnotation = Prefix + "twin"
	// TwinUIDAnnotation is on a placeholder volume from before any pod can write to its twin. No other twin counts from then on.
	TwinUIDAnnotation = Prefix + "twin-uid"
	// TwinReady is the condition of a host claim that says how its twin is.
	TwinReady corev1.PersistentVolumeClaimConditionType = "TwinReady"
)

// Twin says where the data of a host claim is: in a claim on the remote of a node.
type Twin struct {
	Node string
	types.NamespacedName
}

// String returns the handle of the placeholder volume, which the API server lets nobody change.
func (t Twin) String() string { return t.Node + "/" + t.NamespacedName.String() }

// TwinOf returns the twin that a host volume stands for. It is false for nil, and for a real volume.
func TwinOf(volume *corev1.PersistentVolume) (Twin, bool) {
	if volume == nil || volume.Spec.CSI == nil || volume.Spec.CSI.Driver != VolumeDriver {
		return Twin{}, false
	}
	parts := strings.Split(volume.Spec.CSI.VolumeHandle, "/")
	if len(parts) != 3 {
		return Twin{}, false
	}
	return Twin{parts[0], types.NamespacedName{Namespace: parts[1], Name: parts[2]}}, true
}

// TwinName names the twin of this very claim, and not of a later one of its name.
func (o Owner) TwinName(claim Source) string {
	return o.generated(claim.Name, VolumeClaimKind, claim.Namespace, claim.Name, string(claim.UID))
}

// VolumeName names the placeholder volume that a node gives a host claim.
func VolumeName(node string, claim types.UID) string {
	return Manager + "-" + node + "-" + string(claim)
}

// TakenBy returns the node that has written its VolumeName in a host claim, or "".
func TakenBy(claim *corev1.PersistentVolumeClaim) string {
	rest, hasPrefix := strings.CutPrefix(claim.Spec.VolumeName, Manager+"-")
	node, hasUID := strings.CutSuffix(rest, "-"+string(claim.UID))
	if !hasPrefix || !hasUID {
		return ""
	}
	return node
}
