package doctor

import (
	"context"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/translate"
)

func checkVolumes(ctx context.Context, d *Doctor) []Finding {
	volumes, err := inventory.New(d.Host).Volumes(ctx, d.Owner.Node)
	if err != nil && d.Config.Volumes.Provision {
		return cannotLook(err)
	}
	return judgeVolumes(volumes, d.Config.Volumes.Provision, d.installer())
}

func judgeVolumes(volumes []inventory.Volume, provision bool, by installer) (findings []Finding) {
	var all []string
	claims := map[translate.VolumeState][]string{}
	for _, v := range volumes {
		if v.State != translate.VolumeReleased || !v.Retained {
			all, claims[v.State] = append(all, v.Claim), append(claims[v.State], v.Claim)
		}
	}
	switch {
	case !provision && len(all) == 0:
		return nil
	case !provision:
		return []Finding{warn("volumes.provision is off, so no new workload can use the twins of these claims, and none is resized or deleted: "+
			install.FirstFew(all), "turn it on: "+by.again(" --provision-volumes"))}
	}
	const seeClaim = "kubectl describe pvc gives the cause and the way out"
	for _, c := range []struct {
		state     translate.VolumeState
		judge     func(detail, fix string) Finding
		what, fix string
	}{
		{translate.VolumeLost, fail, "the remote has lost the twins of these claims: ", seeClaim},
		{translate.VolumeUnknown, warn, "farnode may not read the twins of these claims: ", "grant what the check of the remote's rights prints"},
		{translate.VolumeResizeFailed, warn, "the remote has not resized the twins of these claims: ", seeClaim},
		{translate.VolumeReleased, warn, "these claims have been deleted, and their twins not yet: ", "kubectl describe pv gives the cause"},
	} {
		if names := claims[c.state]; len(names) > 0 {
			findings = append(findings, c.judge(c.what+install.FirstFew(names), c.fix))
		}
	}
	if len(findings) > 0 {
		return findings
	}
	return []Finding{ok("claims follow their workloads; bound on the remote: %d, pending: %d",
		len(claims[translate.VolumeBound]), len(claims[translate.VolumePending]))}
}
