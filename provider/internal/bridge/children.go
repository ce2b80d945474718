package bridge

import (
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// children lets a job show the events of what its operator makes for it, as far as the remote's Role can read that.
func (t *term) children(shadows *shadow.Controller) events.Children {
	children := events.Children{OfPod: shadows.CopyBehind, Others: []kinds.Resource{{Version: "v1", Kind: "Service", Plural: "services"}}}
	if t.volumes != nil {
		children.Others = append(children.Others, kinds.Resource{Version: "v1", Kind: marks.VolumeClaimKind, Plural: marks.VolumeClaimResource})
	}
	for _, r := range t.resources {
		children.Definitions = append(children.Definitions, r.Definition())
	}
	return children
}
