package translate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

// Adapt changes a copy before it is marked as farnode's: with rewrites, overlays and plugins.
type Adapt func(d *kinds.Definition, host, copied map[string]any) (map[string]any, error)

// PodObject returns a pod as JSON, with its apiVersion and kind.
func PodObject(pod *corev1.Pod) (map[string]any, error) {
	typed := *pod
	typed.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: kinds.PodKind}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
}

// adapt runs r.Adapt, and refuses a result that would run as farnode's own service account.
func (r Rules) adapt(d *kinds.Definition, host, copied map[string]any, namespace string) (map[string]any, error) {
	if r.Adapt == nil {
		return copied, nil
	}
	adapted, err := r.Adapt(d, host, copied)
	if err != nil {
		return nil, err
	}
	n := renamer{rules: r, namespace: namespace}
	for _, account := range accountsIn(d, adapted) {
		if n.isOwnAccount(account) {
			return nil, fault.Refuse("an overlay or plugin names %q, which is farnode's own account on remote %q", account, n.node())
		}
	}
	return adapted, nil
}

// accountsIn returns every service account that an object names.
func accountsIn(d *kinds.Definition, object map[string]any) (accounts []string) {
	for _, spec := range PodSpecs(d, object) {
		accounts = append(accounts, spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	}
	for _, ref := range d.References {
		if ref.To != kinds.ServiceAccount {
			continue
		}
		for _, place := range ref.Path.Find(object) {
			if name, ok := place.Value.(string); ok {
				accounts = append(accounts, name)
			}
		}
	}
	return accounts
}

// adaptPod keeps the annotations that answer the downward API out of reach, like all of farnode's.
func (r Rules) adaptPod(host, pod *corev1.Pod) (*corev1.Pod, error) {
	if r.Adapt == nil {
		return pod, nil
	}
	pod.Annotations = without(pod.Annotations, marks.Ours)
	source, err := PodObject(host)
	if err != nil {
		return nil, err
	}
	copied, err := PodObject(pod)
	if err != nil {
		return nil, err
	}
	delete(copied, "status")
	if copied, err = r.adapt(kinds.PlainPod, source, copied, host.Namespace); err != nil {
		return nil, err
	}
	adapted, err := merge.Strictly[corev1.Pod](copied)
	if err != nil {
		return nil, err
	}
	adapted.Annotations = labels.Merge(adapted.Annotations, r.downwardAnswers(host, pod, adapted))
	return adapted, nil
}

// PatchPodSpecs replaces each pod spec of a copy with what patch makes of it. Where the kind's
// template is optional, it is made first.
func PatchPodSpecs(
	d *kinds.Definition, copied map[string]any, patch func(map[string]any) (map[string]any, error),
) (map[string]any, error) {
	object := runtime.DeepCopyJSON(copied)
	for _, pod := range d.Pods {
		if pod.Container != "" {
			if err := ensureContainer(pod, object); err != nil {
				return nil, err
			}
		}
		for _, part := range podSpecs(pod, object) {
			patched, err := patch(part.spec)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", part.where, err)
			}
			part.write(patched)
		}
	}
	return object, nil
}

// CheckPods reports a pod spec, or a loose field of one, that holds a value of the wrong type.
func CheckPods(d *kinds.Definition, object map[string]any) error {
	if d == kinds.PlainPod {
		_, err := merge.Strictly[corev1.Pod](object)
		return err
	}
	for _, part := range podParts(d, object) {
		if _, err := part.decode(); err != nil {
			return err
		}
	}
	return nil
}

// EmptyPods counts the pod specs that have no containers.
func EmptyPods(d *kinds.Definition, object map[string]any) (count int) {
	for _, part := range wholeSpecs(d, object) {
		if containers, _ := part.spec["containers"].([]any); len(containers) == 0 {
			count++
		}
	}
	return count
}
