package render

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/translate"
)

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// OpenShift gives out blocks of IDs from here on, unless an admin has chosen others.
const (
	firstOpenShiftID = 1_000_000_000
	openShiftBlock   = 10_000
)

// defaults answers for the host, about one workload, from the Namespaces among the files.
type defaults struct {
	renderer *Renderer
	workload *unstructured.Unstructured
}

func (r *Renderer) rememberNamespace(namespace *unstructured.Unstructured) {
	if r.namespaces == nil {
		r.namespaces = map[string]map[string]string{}
	}
	r.namespaces[namespace.GetName()] = namespace.GetAnnotations()
}

func (d defaults) Annotations(pod *corev1.Pod) (map[string]string, error) {
	given, isGiven := d.renderer.namespaces[pod.Namespace]
	if isGiven || pod.Annotations[translate.OpenShiftConstraint] == "" {
		return given, nil
	}
	d.renderer.note(d.workload, "what OpenShift gives its namespace is a guess; put the Namespace before the pod to be sure")
	return guessAllocation(&pod.Spec), nil
}

func (d defaults) NodeSelector(*corev1.Pod) (map[string]string, error) {
	d.renderer.note(d.workload, "OpenShift's default node selector for the whole cluster stays on the host; that is not shown")
	return nil, nil
}

// guessAllocation returns the annotations of a namespace in which OpenShift would have given a pod its IDs and its level.
func guessAllocation(spec *corev1.PodSpec) map[string]string {
	guess := map[string]string{}
	consider := func(key string, id *int64) {
		if id != nil && *id >= firstOpenShiftID && *id%openShiftBlock == 0 {
			guess[key] = fmt.Sprintf("%d/%d", *id, openShiftBlock)
		}
	}
	if c := spec.SecurityContext; c != nil {
		consider(translate.OpenShiftUsers, c.RunAsUser)
		consider(translate.OpenShiftGroups, c.FSGroup)
		if c.SELinuxOptions != nil {
			guess[translate.OpenShiftLevel] = c.SELinuxOptions.Level
		}
	}
	for _, container := range spec.Containers {
		if c := container.SecurityContext; c != nil {
			consider(translate.OpenShiftUsers, c.RunAsUser)
		}
	}
	return guess
}
