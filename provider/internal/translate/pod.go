package translate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Pod returns the copy of a host pod, behind its scheduling gate.
func (r Rules) Pod(host *corev1.Pod) (Copy[*corev1.Pod], error) {
	s := r.submitted(host)
	spec := s.pod.Spec
	// Each is judged when it follows as a change, so that none can get the pod itself refused.
	spec.EphemeralContainers = nil
	if err := cmp.Or(s.refusal, r.checkPodAllowed(s.pod.Annotations, &spec), r.checkPodName(PodNameOf(host))); err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	if err := r.withoutDefaults(s, host); err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	r.noteGuessedTolerations(s, host)
	copied, err := r.allowedPod(s.pod)
	if err == nil {
		err = r.checkSecurityGroups(copied.Object)
	}
	if err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	copied.Notes, copied.Vacancies = append(s.notes, copied.Notes...), s.vacancies
	pod := copied.Object
	fitDownwardAPI(pod)
	sent, err := encodeSent(r, host, r.podState(host), known(copied.Needs), pod.Annotations)
	if err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	setSent(pod, sent)
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: marks.Gate})
	r.stamp(pod, kinds.PodKind, host)
	noteHostAPI(r, copied)
	return copied, nil
}

// allowedPod translates a pod that has been judged, and leaves it unmarked.
// No change to a pod can ask for more, but for a new ephemeral container.
func (r Rules) allowedPod(host *corev1.Pod) (Copy[*corev1.Pod], error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: host.Name, Namespace: r.Namespace(host.Namespace),
			Labels: r.podLabels(host.Labels), Annotations: r.podAnnotations(host),
		},
		Spec: r.specWithoutHostFields(host),
	}
	declared, notes, err := r.rename(host.Namespace, func(n *renamer) { n.podSpec(&pod.Spec) })
	if err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	pod, err = r.adaptPod(host, pod)
	if err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	pod.Labels = labels.Merge(pod.Labels, r.selectorLabels(pod.Labels))
	// These follow the overlays, so that one which replaces a list cannot take the aliases or the variables away.
	usesHostAPI, err := r.leadPodToHostAPI(host, pod)
	if err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	r.addHostAliases(&pod.Spec, host.Namespace)
	notes = append(notes, r.fitPod(&pod.Spec, host.Namespace)...)
	if pod.Spec.HostNetwork && len(r.HostAliases) > 0 {
		notes = append(notes, "on its node's network it has no address of its own, so farnode refuses its connections to the host's Services")
	}
	needs := usedNeeds(r, host.Namespace, declared, pod, func(found func(mention)) {
		r.mentionsInPod(host.Namespace, &pod.Spec, mountsIn(&pod.Spec), found)
	})
	return Copy[*corev1.Pod]{Object: pod, Needs: needs, Notes: notes, UsesHostAPI: usesHostAPI, declared: declared}, nil
}

// stamp marks a workload's copy as this node's, and adds the finalizer that keeps its result.
func (r Rules) stamp(copied metav1.Object, kind string, host metav1.Object) {
	r.Owner.Stamp(copied, kind, marks.SourceOf(host))
	noteAliases(copied, r.aliases()...)
	if r.Config.Remote.Finalizer {
		copied.SetFinalizers([]string{marks.Finalizer})
	}
}

// UnderSpareName returns a pod's copy for when its name is taken. Its hostname stays.
func UnderSpareName(copied *corev1.Pod, source marks.Source) *corev1.Pod {
	spare := copied.DeepCopy()
	spare.Name = source.SpareName()
	if spare.Spec.Hostname == "" {
		hostname := source.Name[:min(len(source.Name), validation.DNS1123LabelMaxLength)]
		spare.Spec.Hostname = strings.TrimRight(strings.ReplaceAll(hostname, ".", "-"), "-")
	}
	return spare
}

// IsGated reports whether a pod's copy has never been free to run.
func IsGated(copied *corev1.Pod) bool {
	return slices.Contains(copied.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: marks.Gate})
}

// Slim takes out of a pod's copy what is never read again once it exists, which is most of its spec.
// Changes are worked out from the host pod and marks.SentAnnotation, and sent as patches.
// The unmounted volumes stay, for an ephemeral container that mounts one, and so does what a quota's scopes go by.
func Slim(copied *corev1.Pod) {
	unmounted := unmountedVolumes(&copied.Spec)
	eachContainer(&copied.Spec, func(c *corev1.Container) { *c = corev1.Container{Name: c.Name} })
	spec := &copied.Spec
	*spec = corev1.PodSpec{
		InitContainers: spec.InitContainers, Containers: spec.Containers, EphemeralContainers: spec.EphemeralContainers,
		Tolerations: spec.Tolerations, SchedulingGates: spec.SchedulingGates, Volumes: unmounted, NodeName: spec.NodeName,
		PriorityClassName: spec.PriorityClassName, ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds, SchedulerName: spec.SchedulerName,
	}
}
