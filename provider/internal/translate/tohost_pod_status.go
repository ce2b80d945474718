package translate

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// These bound the text that the remote can put in a host pod's status.
const (
	maxReason = 256
	// maxStatusText is twice what a kubelet keeps of a termination message.
	maxStatusText = 8 << 10
)

var phases = []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown}

// Mirrored returns the host pod, or a shadow, with the status of the remote's pod.
func (r Rules) Mirrored(host, remote *corev1.Pod) *corev1.Pod {
	pod := host.DeepCopy()
	to, from := &pod.Status, remote.Status.DeepCopy()
	if slices.Contains(phases, from.Phase) {
		to.Phase = from.Phase
	}
	to.Reason, to.Message = fault.Clip(from.Reason, maxReason), fault.Clip(from.Message, maxStatusText)
	to.StartTime = from.StartTime
	to.Resources, to.AllocatedResources = from.Resources, from.AllocatedResources
	if r.hasObserved(host, remote) {
		to.ObservedGeneration = host.Generation
	}

	ephemeral := make([]corev1.Container, len(host.Spec.EphemeralContainers))
	for i, c := range host.Spec.EphemeralContainers {
		ephemeral[i] = corev1.Container(c.EphemeralContainerCommon)
	}
	to.InitContainerStatuses = mirrorContainers(host, host.Spec.InitContainers, to.InitContainerStatuses, from.InitContainerStatuses)
	to.ContainerStatuses = mirrorContainers(host, host.Spec.Containers, to.ContainerStatuses, from.ContainerStatuses)
	to.EphemeralContainerStatuses = mirrorContainers(host, ephemeral, to.EphemeralContainerStatuses, from.EphemeralContainerStatuses)
	mirrorConditions(pod, from.Conditions)
	r.showGates(pod, remote)

	if r.Config.Remote.Routed {
		to.PodIP, to.PodIPs, to.HostIP, to.HostIPs = from.PodIP, from.PodIPs, from.HostIP, from.HostIPs
	}
	if from.PodIP != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, marks.PodIPAnnotation, fault.Clip(from.PodIP, 64))
	}
	r.mirrorNode(pod, remote)
	if marks.IsShadow(host) {
		withoutResources(to)
	}
	return pod
}

// mirrorNode leaves out a pod that is not bound to this node, since the fence would refuse its whole status for the annotation.
func (r Rules) mirrorNode(pod, remote *corev1.Pod) {
	switch node := remote.Spec.NodeName; {
	case pod.Spec.NodeName != r.Config.NodeName:
	case node == "":
		delete(pod.Annotations, marks.RemoteNodeAnnotation)
	default:
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, marks.RemoteNodeAnnotation, node)
	}
}

// LooksMirrored is a quick guess at whether a host pod shows all that matters of its copy, and has no change for it.
func LooksMirrored(host, copied *corev1.Pod) bool {
	to, from := &host.Status, &copied.Status
	sameContainer := func(a, b corev1.ContainerStatus) bool {
		sameState := (a.State.Running == nil) == (b.State.Running == nil) && (a.State.Terminated == nil) == (b.State.Terminated == nil)
		return sameState && a.Ready == b.Ready && a.RestartCount == b.RestartCount
	}
	sameStatus := to.Phase == from.Phase && to.Reason == from.Reason && to.Message == from.Message &&
		slices.EqualFunc(to.ContainerStatuses, from.ContainerStatuses, sameContainer)
	hasEdit := to.ObservedGeneration != 0 && to.ObservedGeneration != host.Generation
	isStopping := host.DeletionTimestamp != nil || copied.DeletionTimestamp != nil
	return sameStatus && to.Phase != corev1.PodPending && !hasEdit && !isStopping
}

// HasNoNews reports whether a copy's status says no more than that it was gated, or has a node.
func HasNoNews(copied *corev1.Pod) bool {
	s := &copied.Status
	notStarted := s.Phase == corev1.PodPending && s.StartTime == nil && len(s.ContainerStatuses) == 0
	if !notStarted || s.Reason+s.Message != "" {
		return false
	}
	return !slices.ContainsFunc(s.Conditions, func(c corev1.PodCondition) bool {
		boundOrGated := c.Status == corev1.ConditionTrue || c.Reason == corev1.PodReasonSchedulingGated
		return c.Type != corev1.PodScheduled || !boundOrGated
	})
}

// hasObserved reports whether the remote's status speaks of the host pod's present generation, which a deletion raises too.
func (r Rules) hasObserved(host, remote *corev1.Pod) bool {
	if observed := remote.Status.ObservedGeneration; observed == 0 || observed < remote.Generation {
		return false
	}
	if marks.IsShadow(host) {
		return true
	}
	deletionUnsent := host.DeletionTimestamp != nil && remote.DeletionTimestamp == nil
	return !deletionUnsent && r.PodIsCurrent(host, remote)
}

// mirrorContainers leaves out what the remote added, which kubectl would count as 2/1.
func mirrorContainers(host *corev1.Pod, containers []corev1.Container, old, remote []corev1.ContainerStatus) []corev1.ContainerStatus {
	var mirrored []corev1.ContainerStatus
	for _, status := range remote {
		named := func(s corev1.ContainerStatus) bool { return s.Name == status.Name }
		at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
		if at < 0 || slices.ContainsFunc(mirrored, named) {
			continue
		}
		// The API rejects the whole status if a container that cannot restart leaves its end.
		final := host.Spec.RestartPolicy == corev1.RestartPolicyNever && containers[at].RestartPolicy == nil
		was := slices.IndexFunc(old, named)
		leavesEnd := was >= 0 && old[was].State.Terminated != nil && status.State.Terminated == nil
		if final && leavesEnd {
			status = old[was]
		}
		status.AllocatedResourcesStatus = nil
		status.VolumeMounts = mirrorMounts(containers[at].VolumeMounts, status.VolumeMounts)
		clipState(&status.State)
		clipState(&status.LastTerminationState)
		mirrored = append(mirrored, status)
	}
	return mirrored
}

// mirrorMounts goes by path, since each cluster has its own name for the token's volume.
func mirrorMounts(host []corev1.VolumeMount, remote []corev1.VolumeMountStatus) (mirrored []corev1.VolumeMountStatus) {
	for _, mount := range host {
		if at := slices.IndexFunc(remote, func(m corev1.VolumeMountStatus) bool { return m.MountPath == mount.MountPath }); at >= 0 {
			status := remote[at]
			status.Name = mount.Name
			mirrored = append(mirrored, status)
		}
	}
	return mirrored
}

func clipState(state *corev1.ContainerState) {
	if w := state.Waiting; w != nil {
		w.Reason, w.Message = fault.Clip(w.Reason, maxReason), fault.Clip(w.Message, maxStatusText)
	}
	if t := state.Terminated; t != nil {
		t.Reason, t.Message = fault.Clip(t.Reason, maxReason), fault.Clip(t.Message, maxStatusText)
	}
}

// SamePodStatus reports whether writing b's status over a's would change nothing but the order of conditions.
func SamePodStatus(a, b *corev1.Pod) bool {
	ordered := func(status corev1.PodStatus) corev1.PodStatus {
		status.Conditions = slices.Clone(status.Conditions)
		slices.SortFunc(status.Conditions, func(x, y corev1.PodCondition) int { return cmp.Compare(x.Type, y.Type) })
		return status
	}
	sameMetadata := maps.Equal(a.Labels, b.Labels) && sameAnnotations(a, b)
	if a.Status.Phase != b.Status.Phase || !sameMetadata {
		return false
	}
	// Most are the same, and their bytes say so several times sooner than reflection does.
	x, y := ordered(a.Status), ordered(b.Status)
	xBytes, xErr := x.Marshal()
	yBytes, yErr := y.Marshal()
	sameBytes := xErr == nil && yErr == nil && bytes.Equal(xBytes, yBytes)
	return sameBytes || equality.Semantic.DeepEqual(x, y)
}

// sameAnnotations has the name of the remote's node wait for the next write while the pod is not running, since one is sure to come
// if it ever does.
func sameAnnotations(a, b *corev1.Pod) bool {
	if maps.Equal(a.Annotations, b.Annotations) {
		return true
	}
	isNode := func(key string) bool { return key == marks.RemoteNodeAnnotation }
	return b.Status.Phase != corev1.PodRunning && maps.Equal(without(a.Annotations, isNode), without(b.Annotations, isNode))
}
