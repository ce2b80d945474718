package leave

import (
	"context"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/translate"
)

// listKeptVolumes names the data that stays on the remote. It goes by the host's placeholders, so it needs no remote and no option.
func (l *Leave) listKeptVolumes(ctx context.Context) {
	volumes, err := inventory.New(l.Host).Volumes(ctx, l.Owner.Node)
	if err != nil {
		l.say("remote: kept the twins of any claims, which cannot be listed: %v", err)
	}
	for _, v := range volumes {
		whose := "the host's claim " + v.Claim
		if v.State == translate.VolumeReleased {
			whose = "a claim that has been deleted"
		}
		if v.State == translate.VolumeLost {
			l.say("remote: the claim %s, the twin of %s, is lost; the host keeps its volume %s", v.Twin, whose, v.Name)
			continue
		}
		l.say("remote: kept the claim %s (%s), the twin of %s; the host keeps its volume %s", v.Twin, v.Capacity, whose, v.Name)
	}
	if len(volumes) > 0 {
		l.say("  To use that data again, join the remote as %s with --provision-volumes. Until then, deleting a host claim deletes no twin",
			l.Owner.Node)
	}
}
