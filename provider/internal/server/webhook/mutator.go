package webhook

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

var podResource = kinds.PlainPod.Resource.GVR()

// hook selects creations that have yet to be changed. It selects none that has been, so the host calls no further replica.
type hook struct {
	// name is a DNS label, unique among the hooks.
	name     string
	resource schema.GroupVersionResource
	placement.Match
}

// mutator is what the webhook does: it routes pods, gives them the outage grace, and tells the host's operators to leave this node's objects alone.
type mutator struct {
	node        string
	definitions []*kinds.Definition
	outageGrace func() time.Duration
	tolerations func() translate.DefaultTolerations
}

func (m mutator) hooks(policy *placement.Policy) (hooks []hook) {
	for i, match := range policy.RoutedPods() {
		hooks = append(hooks, hook{fmt.Sprint("pod-route-", i), podResource, match})
	}
	hooks = append(hooks, m.graceHook(policy))
	for i, d := range m.definitions {
		if d.ManagedBy.IsZero() {
			continue
		}
		isOpen := isUnmanaged(d)
		// Only a child's parent tells whether it is the node's, and the field can never be taken back.
		if hasParent := placement.HasParentCEL(d, m.definitions, "object"); hasParent != "false" {
			isOpen += " && !" + hasParent
		}
		for j, match := range policy.WantedResources(d) {
			match.Condition = isOpen + " && " + match.Condition
			hooks = append(hooks, hook{fmt.Sprintf("managed-by-%d-%d", i, j), d.Resource.GVR(), match})
		}
	}
	return hooks
}

// isUnmanaged is CEL for an object that does not say who manages it. A CRD's default is filled in before any webhook is called.
func isUnmanaged(d *kinds.Definition) string {
	var lookup strings.Builder
	for _, field := range d.ManagedBy.Fields() {
		fmt.Fprintf(&lookup, "[?%q]", field)
	}
	if d.ManagedByDefault != "" {
		return fmt.Sprintf("object%[1]s.orValue(%[2]q) == %[2]q", lookup.String(), d.ManagedByDefault)
	}
	return "!object" + lookup.String() + ".hasValue()"
}

// mutate changes an object that a hook has selected. It judges nothing again, so it cannot disagree with the host.
// path is that of the hook's URL.
func (m mutator) mutate(path string, resource schema.GroupVersionResource, object map[string]any) error {
	switch {
	case resource == podResource && path == gracePath:
		return m.raiseToleration(object)
	case resource == podResource:
		// Raising it here saves a routed pod a second call.
		return errors.Join(setIfUnset(object, m.node, "spec", "nodeSelector", marks.ClusterLabel), m.raiseToleration(object))
	}
	for _, d := range m.definitions {
		if d.Resource.GVR() == resource && !d.ManagedBy.IsZero() {
			return setManagedBy(d, object)
		}
	}
	return nil
}

func setManagedBy(d *kinds.Definition, object map[string]any) error {
	fields := d.ManagedBy.Fields()
	if value, _, _ := unstructured.NestedString(object, fields...); value != "" && value == d.ManagedByDefault {
		unstructured.RemoveNestedField(object, fields...)
	}
	return setIfUnset(object, translate.ManagedBy, fields...)
}

func setIfUnset(object map[string]any, value string, fields ...string) error {
	if _, found, _ := unstructured.NestedFieldNoCopy(object, fields...); found {
		return nil
	}
	return unstructured.SetNestedField(object, value, fields...)
}
