package webhook

import (
	"context"
	"fmt"
	"slices"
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
func (w Mutator) Hooks() []Hook {
	var hooks []Hook
	var managed []schema.GroupVersionResource
	for _, d := range w.Definitions {
		if !d.ManagedBy.IsZero() {
			managed = append(managed, d.Resource.GVR())
		}
	}
	if len(managed) > 0 {
		hooks = append(hooks, Hook{Name: "managed-by", Resources: managed})
	}
	for i, route := range w.Policy.Config().RoutesFor(config.Pods) {
		hooks = append(hooks, Hook{
			Name: fmt.Sprintf("pod-route-%d", i), Resources: []schema.GroupVersionResource{podResource},
			Namespaces: route.NamespaceSelector, Objects: route.Selector, NamespacePrefixes: prefixes(route.Namespaces),
		})
	}
	return hooks
}

// prefixes let the host skip the webhook for other namespaces, whose pods would wait for it while farnode hangs.
func prefixes(patterns config.Patterns) []string {
	var literal []string
	for _, pattern := range patterns {
		literal = append(literal, pattern[:strings.IndexAny(pattern+"*", `*?[\`)])
	}
	return literal
}

// Mutate changes an object that this node will take.
func (w Mutator) Mutate(ctx context.Context, request Request) error {
	// The object of a request may leave its namespace out.
	object := request.Object.DeepCopy()
	object.SetNamespace(request.Namespace)
	if request.Resource == podResource {
		routed, err := w.routesPod(ctx, object)
		if err != nil || !routed {
			return err
		}
		return unstructured.SetNestedField(request.Object.Object, w.Policy.Config().NodeName, "spec", "nodeSelector", marks.ClusterLabel)
	}
	at := slices.IndexFunc(w.Definitions, func(d *kinds.Definition) bool { return d.Resource.GVR() == request.Resource })
	if at < 0 || w.Definitions[at].ManagedBy.IsZero() || len(w.Definitions[at].ManagedBy.Find(object.Object)) > 0 {
		return nil
	}
	choice, err := w.Policy.Resource(ctx, w.Definitions[at], object)
	if err != nil || !choice.Wanted {
		return err
	}
	return unstructured.SetNestedField(request.Object.Object, translate.ManagedBy, w.Definitions[at].ManagedBy.Fields()...)
}

func (w Mutator) routesPod(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod); err != nil {
		return false, err
	}
	// A pod that rules virtual nodes out, as farnode's own do, stays on the host.
	if s := w.Policy.Labels().Select(&pod.Spec); pod.Spec.NodeName != "" || placement.BelongsToHost(pod) || s.OptedIn || !s.Matches {
		return false, nil
	}
	choice, err := w.Policy.Routed(ctx, config.Pods, pod)
	return choice.Wanted, err
}
