package doctor

import (
	"testing"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestDoctorNamesTheClaimsWhoseTwinsAreInTrouble(t *testing.T) {
	judge := func(provision bool, state translate.VolumeState, retained bool) []Finding {
		return judgeVolumes([]inventory.Volume{{Claim: "team/data", State: state, Retained: retained}}, provision, installer{node: "east"})
	}
	expect(t, "", judgeVolumes(nil, false, installer{})...)
	expect(t, "ok: *bound on the remote: 1", judge(true, translate.VolumeBound, false)...)
	expect(t, "warn: volumes.provision is off*team/data; fix: *join east --provision-volumes", judge(false, translate.VolumeBound, false)...)
	expect(t, "FAIL: *lost*team/data", judge(true, translate.VolumeLost, true)...)
	expect(t, "warn: *not resized*team/data", judge(true, translate.VolumeResizeFailed, false)...)
	expect(t, "warn: *may not read*team/data", judge(true, translate.VolumeUnknown, false)...)
	expect(t, "warn: *twins not yet: team/data", judge(true, translate.VolumeReleased, false)...)
	expect(t, "ok: ", judge(true, translate.VolumeReleased, true)...)
}
