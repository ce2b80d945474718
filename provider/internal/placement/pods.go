package placement

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Pod judges a pod, bound or not.
func (p *Policy) Pod(ctx context.Context, pod *corev1.Pod) (Choice, error) {
	if !OptedIn(p.node, pod) {
		return Choice{}, nil
	}
	selection := p.node.Select(&pod.Spec)
	bound := pod.Spec.NodeName != ""
	if bound && !selection.Matches {
		return refused("the pod is bound to node %q, but its selectors ask for another", p.config.NodeName), nil
	}
	named := selection.Cluster == p.config.NodeName || DaemonNode(pod) == p.config.NodeName
	return p.ifAllowed(ctx, pod.Namespace, Choice{Wanted: selection.Matches, Exclusive: bound || named})
}

// OptedIn reports whether a pod that is unbound, or on this node, asks for some virtual node:
// by a label, by the taint's key, or by its nodeName.
func OptedIn(node translate.NodeLabels, pod *corev1.Pod) bool {
	if marks.IsShadow(pod) || marks.IsQuotaPod(pod) || IsPlaceholder(pod) {
		return false
	}
	namesNode := pod.Spec.NodeName != "" && pod.Status.Reason != string(fault.NotForwarded)
	return namesNode || asksBySpec(node, &pod.Spec)
}

func asksBySpec(node translate.NodeLabels, spec *corev1.PodSpec) bool {
	return node.Select(spec).OptedIn || translate.ToleratesNode(spec)
}

// MayBeStray reports whether a scheduler could have put a pod on the node only because it tolerates every taint.
// Such a pod has opted in only if it was created with its nodeName.
func MayBeStray(node translate.NodeLabels, pod *corev1.Pod) bool {
	toleratesAll := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" })
	return toleratesAll && !asksBySpec(node, &pod.Spec)
}

// IsPlaceholder reports whether a pod is a DaemonSet's that was not meant for a remote, and so runs nowhere.
// Only a nodeSelector can say that it was: a DaemonSet replaces the node affinity of its pods.
func IsPlaceholder(pod *corev1.Pod) bool {
	if !ofDaemonSet(pod) {
		return false
	}
	for key := range pod.Spec.NodeSelector {
		if marks.Ours(key) {
			return false
		}
	}
	return true
}

func ofDaemonSet(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return controller != nil && controller.Kind == "DaemonSet"
}

// DaemonNode returns the node that a DaemonSet made a pod for, or "" for any other pod.
func DaemonNode(pod *corev1.Pod) string {
	if !ofDaemonSet(pod) {
		return ""
	}
	for _, term := range translate.RequiredTerms(&pod.Spec) {
		for _, field := range term.MatchFields {
			namesOne := field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1
			if field.Key == metav1.ObjectNameField && namesOne {
				return field.Values[0]
			}
		}
	}
	return ""
}

// AsOnRemote returns a shadow with the resources that its pod has on the remote, or nil if that has ended. The shadow itself requests nothing.
func AsOnRemote(shadow *corev1.Pod) *corev1.Pod {
	var sizes map[string]corev1.ResourceRequirements
	err := json.Unmarshal([]byte(shadow.Annotations[marks.ResourcesAnnotation]), &sizes)
	if err != nil || kinds.PodOutcome(shadow) != kinds.Unfinished {
		return nil
	}
	sized := func(containers []corev1.Container) []corev1.Container {
		containers = slices.Clone(containers)
		for i := range containers {
			containers[i].Resources = sizes[containers[i].Name]
		}
		return containers
	}
	return &corev1.Pod{Spec: corev1.PodSpec{InitContainers: sized(shadow.Spec.InitContainers), Containers: sized(shadow.Spec.Containers)}}
}
