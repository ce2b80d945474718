package webhook

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

// Mutator is what the admission webhook does: it routes pods, and tells the host's operators
// to leave this node's objects alone.
type Mutator struct {
	Policy      *placement.Policy
	Definitions []*kinds.Definition
}

// Hooks returns the creations that Mutate needs to see.
func (m Mutator) Hooks() []Hook {
	var hooks []Hook
	var managed []schema.GroupVersionResource
	for _, d := range m.Definitions {
		if !d.ManagedBy.IsZero() {
			managed = append(managed, d.Resource.GVR())
		}
	}
	if len(managed) > 0 {
		hooks = append(hooks, Hook{Name: "managed-by", Resources: managed})
	}
	for i, route := range m.Policy.Config().RoutesFor(config.Pods) {
		hooks = append(hooks, Hook{
			Name:              fmt.Sprintf("pod-route-%d", i),
			Resources:         []schema.GroupVersionResource{podResource},
			Namespaces:        route.NamespaceSelector,
			Objects:           route.Selector,
			NamespacePrefixes: literalPrefixes(route.Namespaces),
		})
	}
	return hooks
}

// literalPrefixes returns the part of each pattern before its first wildcard. They let the host
// skip the webhook for other namespaces, whose pods would wait for it while farnode hangs.
func literalPrefixes(patterns config.Patterns) []string {
	var prefixes []string
	for _, pattern := range patterns {
		if wildcard := strings.IndexAny(pattern, `*?[\`); wildcard >= 0 {
			pattern = pattern[:wildcard]
		}
		prefixes = append(prefixes, pattern)
	}
	return prefixes
}

// Mutate changes an object that this node will take.
func (m Mutator) Mutate(ctx context.Context, request Request) error {
	if request.Resource == podResource {
		return m.routePod(ctx, request)
	}
	for _, definition := range m.Definitions {
		if definition.Resource.GVR() == request.Resource {
			return m.setManagedBy(ctx, definition, request)
		}
	}
	return nil
}

// routePod gives a pod that a route selects the nodeSelector for this node.
func (m Mutator) routePod(ctx context.Context, request Request) error {
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(withNamespace(request).Object, pod); err != nil {
		return err
	}
	if !m.isRoutable(pod) {
		return nil
	}
	choice, err := m.Policy.Routed(ctx, config.Pods, pod)
	if err != nil || !choice.Wanted {
		return err
	}
	return unstructured.SetNestedField(request.Object.Object, m.Policy.Config().NodeName, "spec", "nodeSelector", marks.ClusterLabel)
}

// isRoutable reports whether a pod leaves it open where it runs.
func (m Mutator) isRoutable(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || placement.BelongsToHost(pod) {
		return false
	}
	// A pod that rules virtual nodes out, as farnode's own do, stays on the host.
	selection := m.Policy.Labels().Select(&pod.Spec)
	return selection.Matches && !selection.OptedIn
}

// setManagedBy tells the host's operator to leave an object alone, unless it names a manager already.
func (m Mutator) setManagedBy(ctx context.Context, definition *kinds.Definition, request Request) error {
	field := definition.ManagedBy
	if field.IsZero() || len(field.Find(request.Object.Object)) > 0 {
		return nil
	}
	choice, err := m.Policy.Resource(ctx, definition, withNamespace(request))
	if err != nil || !choice.Wanted {
		return err
	}
	return unstructured.SetNestedField(request.Object.Object, translate.ManagedBy, field.Fields()...)
}

// withNamespace returns the request's object with its namespace, which a client may have left out.
func withNamespace(request Request) *unstructured.Unstructured {
	object := request.Object.DeepCopy()
	object.SetNamespace(request.Namespace)
	return object
}
