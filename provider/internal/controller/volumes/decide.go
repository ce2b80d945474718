package volumes

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// unknownUID is on record for a twin whose placeholder was removed by force, so that none is made in its place.
const unknownUID = "unknown"

// facts are what is known of one host claim. Each object is nil if there is none.
type facts struct {
	owner marks.Owner
	// name is the claim's, and remoteNamespace is where the config sends its workloads.
	name, remoteNamespace string

	claim *corev1.PersistentVolumeClaim
	class *storagev1.StorageClass
	// mapsClass says that mappings.storageClasses has an entry for the claim's class.
	mapsClass bool
	// volume is the one that the claim names, and offered one that the host would bind to a claim that names none.
	volume, offered *corev1.PersistentVolume
	// twin is whatever has the twin's name on the remote.
	twin *corev1.PersistentVolumeClaim
}

// place says where the claim's twin is, or would be.
func (f facts) place() marks.Twin {
	if place, isPlaceholder := marks.TwinOf(f.volume); isPlaceholder {
		return place
	}
	source := marks.Source{NamespacedName: types.NamespacedName{Name: f.name}}
	place := marks.Twin{Node: f.owner.Node}
	if f.claim != nil {
		source, place.Node = marks.SourceOf(f.claim), cmp.Or(marks.TakenBy(f.claim), place.Node)
	}
	place.Namespace, place.Name = f.remoteNamespace, f.owner.TwinName(source)
	return place
}

func (f facts) isFree() bool { return f.claim != nil && f.claim.Spec.VolumeName == "" }

// isHere reports whether the claim is tied to this node.
func (f facts) isHere() bool { return f.obstacle() == nil && !f.isFree() }

// isTaken reports whether the claim is tied to any node.
func (f facts) isTaken() bool {
	_, isPlaceholder := marks.TwinOf(f.volume)
	return f.claim != nil && (isPlaceholder || marks.TakenBy(f.claim) != "")
}

func (f facts) hasOwnClass() bool { return provisions(f.class, marks.VolumeProvisioner) }

func provisions(class *storagev1.StorageClass, provisioner string) bool {
	return class != nil && class.Provisioner == provisioner
}

func (f facts) reclaimPolicy() corev1.PersistentVolumeReclaimPolicy {
	if f.class == nil {
		return corev1.PersistentVolumeReclaimDelete
	}
	return ptr.Deref(f.class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
}

// obstacle says, from the host's objects alone, why a workload of this node cannot use the claim.
func (f facts) obstacle() error {
	_, isPlaceholder := marks.TwinOf(f.volume)
	switch place := f.place(); {
	case f.claim == nil:
		return fault.Wait(fault.MissingReference, "PersistentVolumeClaim %q does not exist on the host", f.name)
	case f.claim.DeletionTimestamp != nil:
		return fault.Wait(fault.MissingReference, "PersistentVolumeClaim %q is being deleted on the host", f.name)
	case f.isFree():
		return f.hostsPlan()
	case f.volume == nil && marks.TakenBy(f.claim) == "":
		return fault.Wait(fault.MissingReference, "claim %q names the volume %q, which the host does not have", f.name, f.claim.Spec.VolumeName)
	case f.volume != nil && !isPlaceholder:
		return f.staysOnHost("has its data in the host's volume %q", f.volume.Name)
	case f.volume != nil && !translate.IsVolumeOf(f.volume, f.claim):
		return fault.Wait(fault.MissingReference, "claim %q names the volume %q, which is not bound to it", f.name, f.volume.Name)
	case place.Node != f.owner.Node:
		return fault.Wait(fault.VolumeElsewhere, "claim %q has its data on remote %q, so only that node can run what uses it", f.name, place.Node)
	case place.Namespace != f.remoteNamespace:
		return fault.Wait(fault.VolumeElsewhere, "claim %q has its data in namespace %q of remote %q, but farnode's config now sends work to %q; "+
			"put the config back, or use a new claim", f.name, place.Namespace, place.Node, f.remoteNamespace)
	default:
		return nil
	}
}

// hostsPlan refuses a claim that has no volume yet, if the host is about to give it one.
func (f facts) hostsPlan() error {
	_, hasOldClass := f.claim.Annotations[corev1.BetaStorageClassAnnotation]
	namesClass := hasOldClass || f.claim.Spec.StorageClassName != nil
	bindsAtOnce := f.class != nil && ptr.Deref(f.class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer
	switch selected := f.claim.Annotations[storagehelpers.AnnSelectedNode]; {
	case f.offered != nil:
		return f.staysOnHost("would be bound to the host's volume %q, which may hold data", f.offered.Name)
	case selected != "" && !f.hasOwnClass(): // With farnode's own class, no disk can come of the scheduler's choice.
		return f.staysOnHost("is getting a volume on the host, for a pod on node %q", selected)
	case namesClass && translate.ClassOf(f.claim) == "":
		return f.staysOnHost("has an empty storageClassName, which asks for an existing volume of the host")
	case bindsAtOnce && !f.hasOwnClass():
		return f.staysOnHost("has the class %q, which gives it a volume on the host at once", f.class.Name)
	case provisions(f.class, storagehelpers.NotSupportedProvisioner) && !f.mapsClass:
		return f.staysOnHost("has the class %q, which asks for an existing volume of the host and is not in mappings.storageClasses", f.class.Name)
	default:
		return nil
	}
}

func (f facts) staysOnHost(format string, args ...any) error {
	return fault.Refuse("claim %q %s, and farnode moves no data; use a new claim whose class waits for its first consumer "+
		"or has the provisioner %s, or add this one to mappings.claims in farnode's config", f.name, fmt.Sprintf(format, args...), marks.VolumeProvisioner)
}

// offeredTo returns the volume that the host would bind to a claim: one that is set aside for it, or a free one that fits.
func offeredTo(claim *corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume) *corev1.PersistentVolume {
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(v *corev1.PersistentVolume) bool { return !storagehelpers.CheckAccessModes(claim, v) })
	slices.SortFunc(volumes, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	// The only error is a selector that is not valid, and a claim with any selector is refused.
	offered, _ := storagehelpers.FindMatchingVolume(claim, volumes, nil, nil, false, true)
	return offered
}

// compareForTaking is the order in which every member takes a workload's claims, so that the loser of a race takes none.
// Those that other workloads are likely to use too come first.
func compareForTaking(a, b *corev1.PersistentVolumeClaim) int {
	rank := func(claim *corev1.PersistentVolumeClaim) int {
		if isShared(claim) {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// isShared reports whether a claim is meant for pods on several nodes.
func isShared(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
}

func (f facts) recordedUID() string {
	if f.volume == nil {
		return ""
	}
	return f.volume.Annotations[marks.TwinUIDAnnotation]
}

// hasTwin reports whether what has the twin's name is the twin. Once one is on record, it may lose its marks.
func (f facts) hasTwin() bool {
	switch {
	case f.twin == nil:
		return false
	case cmp.Or(f.twin.Annotations[marks.HostClusterAnnotation], string(f.owner.Host)) != string(f.owner.Host):
		// The placeholder has come from another host's backup, and that host may still use the twin.
		return false
	case f.recordedUID() != "":
		return string(f.twin.UID) == f.recordedUID()
	default:
		_, isStamped := f.owner.Source(f.twin, marks.VolumeClaimKind)
		return isStamped
	}
}

// firstRecord is the UID that a new placeholder starts with. A claim that has been bound before may have had data.
func (f facts) firstRecord() string {
	switch _, wasBound := f.claim.Annotations[storagehelpers.AnnBindCompleted]; {
	case !wasBound:
		return ""
	case f.hasTwin():
		return string(f.twin.UID)
	default:
		return unknownUID
	}
}

// loss says why the twin of a placeholder cannot be used. It is nil for one that is yet to be made.
func (f facts) loss() error {
	place := f.place()
	var what string
	switch {
	case f.twin == nil && f.recordedUID() == "":
		return nil
	case f.twin == nil:
		what = "has gone"
	case !f.hasTwin() && f.recordedUID() == "":
		return fault.Wait(fault.NameTaken, "a claim that is not farnode's has the name %s on remote %q", place.NamespacedName, place.Node)
	case !f.hasTwin():
		what = "has been replaced by another"
	case f.twin.DeletionTimestamp != nil:
		what = "is being deleted"
	case f.twin.Status.Phase == corev1.ClaimLost:
		what = "has lost its volume"
	default:
		return nil
	}
	return fault.Wait(fault.VolumeLost, "the twin of claim %q, %s on remote %q, %s, and farnode makes no empty one in its place; "+
		"make the claim again, or accept a restored or empty twin with: kubectl annotate pv %s %s-",
		f.name, place.NamespacedName, place.Node, what, f.volume.Name, marks.TwinUIDAnnotation)
}

// step is one write of those that doc.go lists.
type step string

const (
	stepNone         step = ""
	stepTake         step = "take the claim"
	stepCreateVolume step = "create the placeholder"
	stepCreateTwin   step = "create the twin"
	stepRecord       step = "record the twin"
)

// nextStep returns what is left to do before a copy may use the claim. With neither a step nor an error, it may.
func (f facts) nextStep() (step, error) {
	if err := f.obstacle(); err != nil {
		return stepNone, err
	}
	switch {
	case f.isFree():
		return stepTake, nil
	case f.volume == nil:
		return stepCreateVolume, nil
	}
	switch err := f.loss(); {
	case err != nil || f.recordedUID() != "":
		return stepNone, err
	case f.twin == nil:
		return stepCreateTwin, nil
	default:
		return stepRecord, nil
	}
}

// release is what becomes of a placeholder that no claim has.
type release string

const (
	releaseKeep         release = "keep both"
	releaseDeleteTwin   release = "delete the twin"
	releaseAwaitTwin    release = "await the twin's removal"
	releaseDeleteVolume release = "delete the placeholder"
)

// chooseRelease also says why it keeps both. fingerprint is that of the remote which was asked for the twin.
func (f facts) chooseRelease(fingerprint string) (chosen release, why string) {
	ref, seenOn := f.volume.Spec.ClaimRef, f.volume.Annotations[marks.RemoteAnnotation]
	switch {
	case ref == nil || ref.UID == "":
		return releaseKeep, "it waits for a new claim"
	case f.volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
		return releaseKeep, "the volume's reclaim policy is " + string(f.volume.Spec.PersistentVolumeReclaimPolicy)
	case f.twin == nil && seenOn != "" && seenOn != fingerprint:
		return releaseKeep, "the remote lacks it, but has another address or CA than the one that had it"
	case f.twin == nil:
		return releaseDeleteVolume, ""
	case !f.hasTwin():
		return releaseKeep, "it is not the one that farnode made"
	case f.twin.DeletionTimestamp != nil:
		return releaseAwaitTwin, ""
	default:
		return releaseDeleteTwin, ""
	}
}

// resizeTo returns the size that the twin should ask for, if it asks for another. What the remote has added is not taken back.
func resizeTo(claim, twin *corev1.PersistentVolumeClaim) (size resource.Quantity, differs bool) {
	size = *claim.Spec.Resources.Requests.Storage()
	asked, has := *twin.Spec.Resources.Requests.Storage(), *twin.Status.Capacity.Storage()
	grows := size.Cmp(asked) > 0
	// Kubernetes lets a user lower a request that could not be met.
	backsOff := size.Cmp(asked) < 0 && size.Cmp(has) > 0
	return size, twin.Status.Phase == corev1.ClaimBound && (grows || backsOff)
}
