package overlay

import (
	"encoding/json"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

func overlay(o config.Overlay, d *kinds.Definition, copied map[string]any) (map[string]any, error) {
	patch, err := o.Patch.Value()
	if err != nil {
		return nil, err
	}
	if !o.Target.PodSpecs {
		return apply(patch, copied, kindSchema{definition: d})
	}
	return translate.PatchPodSpecs(d, copied, func(spec map[string]any) (map[string]any, error) {
		return apply(patch, spec, merge.SchemaOf[corev1.PodSpec]())
	})
}

func apply(patch any, object map[string]any, schema merge.Schema) (patched map[string]any, err error) {
	if fields, ok := patch.(map[string]any); ok {
		return merge.Patch(object, fields, schema)
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	operations, err := jsonpatch.DecodePatch(data)
	if err != nil {
		return nil, err
	}
	if data, err = json.Marshal(object); err != nil {
		return nil, err
	}
	if data, err = operations.Apply(data); err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(data, &patched)
	return patched, err
}

// kindSchema takes keys from a kind's definition until it reaches a pod spec, and from Kubernetes' types after.
type kindSchema struct {
	definition *kinds.Definition
	fields     []string
}

func (s kindSchema) Field(name string) (merge.Schema, merge.ListKey) {
	d, fields := s.definition, append(slices.Clip(s.fields), name)
	leads := func(path kinds.Path) bool { return path.Leads(fields) }
	var key merge.ListKey
	if at := slices.IndexFunc(d.MergeKeys, func(k kinds.MergeKey) bool { return leads(k.Path) }); at >= 0 {
		key.Fields = []string{d.MergeKeys[at].Key}
	}
	for _, pod := range d.Pods {
		if leads(pod.Template) {
			return merge.SchemaOf[corev1.PodTemplateSpec](), key
		}
		if leads(pod.Spec) {
			return merge.SchemaOf[corev1.PodSpec](), key
		}
	}
	for field, paths := range map[string][]kinds.Path{"tolerations": d.PodFields.Tolerations, "volumes": d.PodFields.Volumes, "containers": d.PodFields.Containers} {
		if slices.ContainsFunc(paths, leads) {
			return merge.SchemaOf[corev1.PodSpec]().Field(field)
		}
	}
	if slices.ContainsFunc(d.PodFields.Env, leads) {
		return merge.SchemaOf[corev1.Container]().Field("env")
	}
	return kindSchema{d, fields}, key
}
