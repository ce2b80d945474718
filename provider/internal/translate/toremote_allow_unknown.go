package translate

import (
	"fmt"
	"strings"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// A CRD can be newer than its kind's definition. A field that the definition does not know would take the host's name to the remote,
// where it means nothing or somebody else's object, and would get past mappings and allow.

// UnknownFieldName returns a field as allow.unknownFields lists it.
func UnknownFieldName(d *kinds.Definition, s kinds.Suspect) string {
	return d.Resource.Kind + "." + strings.ReplaceAll(s.Where, "[]", "")
}

// RefusesUnknownField reports whether a job that sets the field is refused.
func RefusesUnknownField(c *config.Config, d *kinds.Definition, s kinds.Suspect) bool {
	if c.Allow.UnknownFields.Match(UnknownFieldName(d, s)) {
		return false
	}
	switch s.Concern {
	case kinds.Image:
		return len(c.Rewrites.Images) > 0
	case kinds.LoneName:
		// Only the built-in definitions are tested for the structs that could be taken for one.
		return d.IsBuiltin()
	case kinds.Undescribed:
		return false
	default:
		return true
	}
}

func (r Rules) unknownFieldsIn(d *kinds.Definition, object map[string]any) (found []violation) {
	for _, s := range d.Suspects(object) {
		if RefusesUnknownField(r.Config, d, s) {
			found = append(found, violation{where: s.Where, unknownField: UnknownFieldName(d, s), isPodSpec: s.Concern == kinds.PodSpec})
		}
	}
	return found
}

func (r Rules) unknownFieldMessage(v violation) string {
	if v.isPodSpec {
		// allow.unknownFields would send all of it past allow and mappings, so that is no advice to give.
		return fmt.Sprintf("%s is a pod spec that the definition of this kind does not know, so it cannot be translated for remote %q; "+
			"give farnode a kind definition that covers it, as the CRD may be of another release", v.where, r.Config.NodeName)
	}
	return fmt.Sprintf("%s may name something of the host or need a permission, and the definition of this kind does not know it, "+
		"so it cannot be translated for remote %q; give farnode a kind definition that covers it, "+
		"or list %s under allow.unknownFields in farnode's config to send it as it is", v.where, r.Config.NodeName, v.unknownField)
}
