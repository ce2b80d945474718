package translate

import (
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
)

// podPart is a pod spec inside a custom resource, or a loose field of one that is wrapped in a
// spec of its own. So one typed translation serves pods, templates and fields alike.
type podPart struct {
	where string
	spec  map[string]any
	write func(spec map[string]any)
}

func (p podPart) decode() (*corev1.PodSpec, error) {
	spec := &corev1.PodSpec{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(p.spec, spec); err != nil {
		return nil, fault.Refuse("%s is not valid in a pod: %v", p.where, err)
	}
	return spec, nil
}

// edit writes back only what change changed, so that the rest stays byte for byte.
func (p podPart) edit(change func(*corev1.PodSpec)) error {
	spec, err := p.decode()
	if err != nil {
		return err
	}
	was := spec.DeepCopy()
	if change(spec); reflect.DeepEqual(was, spec) {
		return nil
	}
	before, err := runtime.DefaultUnstructuredConverter.ToUnstructured(was)
	if err != nil {
		return err
	}
	after, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return err
	}
	p.write(merge.Graft(before, after, p.spec, merge.SchemaOf[corev1.PodSpec]()))
	return nil
}

func wholeSpec(place kinds.Place) podPart {
	spec, _ := place.Value.(map[string]any)
	return podPart{place.Where, spec, func(spec map[string]any) { place.Set(spec) }}
}

// podSpecs returns the specs that one entry of a definition's pods leads to.
func podSpecs(pod kinds.Pod, object map[string]any) []podPart {
	var parts []podPart
	for _, place := range pod.Spec.Find(object) {
		parts = append(parts, wholeSpec(place))
	}
	for _, place := range pod.Template.Find(object) {
		if template, ok := place.Value.(map[string]any); ok && template["spec"] != nil {
			spec := kinds.Place{Where: place.Where + ".spec", Value: template["spec"], Parent: template, Key: "spec"}
			parts = append(parts, wholeSpec(spec))
		}
	}
	return parts
}

func wholeSpecs(d *kinds.Definition, object map[string]any) []podPart {
	var parts []podPart
	for _, pod := range d.Pods {
		parts = append(parts, podSpecs(pod, object)...)
	}
	return parts
}

// podParts returns all of an object's pod specs and loose fields.
func podParts(d *kinds.Definition, object map[string]any) []podPart {
	parts := wholeSpecs(d, object)
	f := d.PodFields
	for _, loose := range []struct {
		paths []kinds.Path
		field string
		wrap  func(field string, place kinds.Place) podPart
	}{
		{f.NodeSelector, "nodeSelector", specField},
		{f.NodeSelectorKeys, "nodeSelector", selectorKey},
		{f.Affinity, "affinity", specField},
		{f.Tolerations, "tolerations", specField},
		{f.Volumes, "volumes", specField},
		{f.HostNetwork, "hostNetwork", specField},
		{f.Containers, "containers", specField},
		{f.Env, "env", containerField},
		{f.EnvFrom, "envFrom", containerField},
		{f.Resources, "resources", containerField},
		{f.SecurityContext, "securityContext", containerField},
		{f.Lifecycle, "lifecycle", containerField},
		{f.PodSecurityContext, "securityContext", specField},
	} {
		for _, path := range loose.paths {
			for _, place := range path.Find(object) {
				parts = append(parts, loose.wrap(loose.field, place))
			}
		}
	}
	return parts
}

func setOrDelete(place kinds.Place, value any) {
	if value == nil {
		delete(place.Parent, place.Key)
	} else {
		place.Set(value)
	}
}

func specField(field string, place kinds.Place) podPart {
	return podPart{place.Where, map[string]any{field: place.Value}, func(spec map[string]any) { setOrDelete(place, spec[field]) }}
}

func containerField(field string, place kinds.Place) podPart {
	spec := map[string]any{"containers": []any{map[string]any{"name": place.Where, field: place.Value}}}
	return podPart{place.Where, spec, func(spec map[string]any) {
		setOrDelete(place, spec["containers"].([]any)[0].(map[string]any)[field])
	}}
}

// selectorKey wraps a map entry whose key ends in a node label, such as one of Spark's conf.
func selectorKey(field string, place kinds.Place) podPart {
	wrapped := map[string]any{field: map[string]any{place.Tail: fmt.Sprint(place.Value)}}
	return podPart{place.Where, wrapped, func(spec map[string]any) {
		selector, _ := spec[field].(map[string]any)
		delete(place.Parent, place.Key)
		for label, value := range selector {
			place.Parent[strings.TrimSuffix(place.Key, place.Tail)+label] = value
		}
	}}
}

// PodSpecs returns each pod spec of a custom resource, and each loose field as a spec of its own.
// One that cannot be read is left out here, and gets the object refused when it is translated.
func PodSpecs(d *kinds.Definition, object map[string]any) []*corev1.PodSpec {
	var specs []*corev1.PodSpec
	for _, part := range podParts(d, object) {
		if spec, err := part.decode(); err == nil {
			specs = append(specs, spec)
		}
	}
	return specs
}
