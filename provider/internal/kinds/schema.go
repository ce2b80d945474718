package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/merge"
)

// MergeSchema says what identifies the items of each list in an object of this kind: Kubernetes' own patch merge keys
// in pod specs and PodFields, and MergeKeys elsewhere. It also knows the type of each field that the definition describes.
func (d *Definition) MergeSchema() merge.Schema { return mergeSchema{definition: d} }

// mergeSchema is the schema of the value that fields lead to.
type mergeSchema struct {
	definition *Definition
	fields     []string
}

func (s mergeSchema) Field(name string) (merge.Schema, merge.ListKey) {
	d := s.definition
	fields := append(slices.Clip(s.fields), name)
	leadsHere := func(paths ...Path) bool {
		return slices.ContainsFunc(paths, func(path Path) bool { return path.leadsThrough(fields) })
	}
	var key merge.ListKey
	if at := slices.IndexFunc(d.MergeKeys, func(k MergeKey) bool { return leadsHere(k.Path) }); at >= 0 {
		key.Fields = []string{d.MergeKeys[at].Key}
	}
	podSpec := merge.SchemaOf[corev1.PodSpec]()
	for _, pod := range d.Pods {
		if leadsHere(pod.Template) {
			return merge.SchemaOf[corev1.PodTemplateSpec](), key
		}
		if leadsHere(pod.Spec) {
			return podSpec, key
		}
		if leadsHere(pod.Labels...) || leadsHere(pod.Annotations...) {
			return merge.SchemaOf[map[string]string](), key
		}
	}
	switch {
	case leadsHere(d.PodFields.NodeSelector...), isLabelsOrAnnotations(fields):
		return merge.SchemaOf[map[string]string](), key
	case leadsHere(d.Rewrites.Images...), leadsHere(d.Rewrites.Addresses...):
		return merge.SchemaOf[string](), key
	case leadsHere(d.PodFields.Tolerations...):
		return podSpec.Field("tolerations")
	case leadsHere(d.PodFields.Volumes...):
		return podSpec.Field("volumes")
	case leadsHere(d.PodFields.Containers...):
		return podSpec.Field("containers")
	case leadsHere(d.PodFields.Env...):
		return merge.SchemaOf[corev1.Container]().Field("env")
	default:
		return mergeSchema{d, fields}, key
	}
}

func isLabelsOrAnnotations(fields []string) bool {
	return slices.Equal(fields, []string{"metadata", "labels"}) || slices.Equal(fields, []string{"metadata", "annotations"})
}
