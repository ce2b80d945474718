package overlay

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

func init() {
	// Operations that copy a value into itself double it each time, as aliases of aliases do. The library has only this setting.
	jsonpatch.AccumulatedCopySizeLimit = yamlfile.MaxExpansion
}

func applyOverlay(o config.Overlay, d *kinds.Definition, copied map[string]any) (map[string]any, error) {
	if !o.Target.PodSpecs {
		return applyPatch(o.Patch, copied, d.MergeSchema())
	}
	return translate.PatchPodSpecs(d, copied, func(spec map[string]any) (map[string]any, error) {
		return applyPatch(o.Patch, spec, merge.SchemaOf[corev1.PodSpec]())
	})
}

// applyPatch takes a mapping as a strategic merge patch, and a list as a JSON Patch.
func applyPatch(text config.Patch, object map[string]any, schema merge.Schema) (patched map[string]any, err error) {
	patch, err := text.PatchFor(schema)
	if err != nil {
		return nil, err
	}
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
