package render

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

var networkPolicyKind = networkingv1.SchemeGroupVersion.WithKind(marks.NetworkPolicyKind)

// networkPolicy prints a policy's twin as it would be if only its own namespace had work on the node.
func (r *Renderer) networkPolicy(host *unstructured.Unstructured) error {
	policy, err := readTwinSource[networkingv1.NetworkPolicy](r, host)
	if err != nil {
		return err
	}
	if _, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector); err != nil {
		return fmt.Errorf("%s: spec.podSelector: %w", title(host), err)
	}
	switch {
	case r.Config.NetworkPolicies.Ignore:
		r.note(host, "it gets no twin, since networkPolicies.ignore is set")
		return nil
	case !translate.HasTwin(policy):
		r.note(host, "it gets no twin, since it selects by a label that stays on the host; the pods that it selects would wait")
		return nil
	}
	rules := r.twinRules()
	twin := rules.NetworkPolicy(policy, translate.PolicyContext{
		Namespace:       rules.Namespace(policy.Namespace),
		NamespaceLabels: func(name string) (labels.Set, bool) { return labels.Set{corev1.LabelMetadataName: name}, true },
	})
	for _, note := range twin.Notes {
		r.note(host, "%s", note)
	}
	r.note(host, "namespaces' labels and work, the relays and the remote's own policies can change its twin; that is not shown")
	twin.Object.SetGroupVersionKind(networkPolicyKind)
	return r.printTwin(host, twin.Object)
}
