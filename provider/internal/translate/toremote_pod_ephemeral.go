package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// NewEphemeralContainers returns those of the host pod that the remote's pod lacks.
func NewEphemeralContainers(host, remote *corev1.Pod) []corev1.EphemeralContainer {
	return slices.DeleteFunc(slices.Clone(host.Spec.EphemeralContainers), func(c corev1.EphemeralContainer) bool {
		return slices.ContainsFunc(remote.Spec.EphemeralContainers, func(r corev1.EphemeralContainer) bool { return r.Name == c.Name })
	})
}

// EphemeralContainer returns the patch that adds one of the host pod's ephemeral containers to the remote's pod.
func (r Rules) EphemeralContainer(host, remote *corev1.Pod, added corev1.EphemeralContainer) (Copy[PodPatch], error) {
	spec := corev1.PodSpec{
		Volumes:    slices.Clone(host.Spec.Volumes),
		Containers: []corev1.Container{corev1.Container(added.DeepCopy().EphemeralContainerCommon)},
	}
	keepHostAPIMount(host, remote, &spec.Containers[0])
	stripIdentity(&spec)
	// The volumes only served to find the token's mounts. They are on the remote already.
	spec.Volumes = nil
	spec, err := r.debugContainerAsSubmitted(host, remote, spec)
	if err != nil {
		return Copy[PodPatch]{}, err
	}
	if err := r.checkPodAllowed(nil, &spec); err != nil {
		return Copy[PodPatch]{}, err
	}
	if !marks.IsShadow(host) {
		eachFieldRef(&spec, r.pointAtHost)
	}
	needs, _, err := r.rename(host.Namespace, func(n *renamer) { n.podSpec(&spec) })
	if err != nil {
		return Copy[PodPatch]{}, err
	}
	needs = append(needs, r.lateNeeds(host, remote, &spec.Containers[0])...)
	rewriter(r.Config.Rewrites).podSpec(&spec)
	if isLedToHostAPI(remote) {
		addHostAPIVariables(&spec.Containers[0])
	}
	added.EphemeralContainerCommon = corev1.EphemeralContainerCommon(spec.Containers[0])
	var p podPatch
	p.Spec.EphemeralContainers = append(slices.Clone(remote.Spec.EphemeralContainers), added)
	patch, err := p.on(remote, "ephemeralcontainers")
	return Copy[PodPatch]{Object: patch, Needs: needs}, err
}
