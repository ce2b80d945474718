package doctor

import (
	"errors"
	"testing"
)

func TestAnUnreadableConfigIsMendedTheWayItWasInstalled(t *testing.T) {
	for want, c := range map[string]struct {
		err error
		by  installer
	}{
		"":                                     {nil, byJoin},
		"FAIL: bad*farnode join east --config": {errors.New("bad"), byJoin},
		"FAIL: bad*helm upgrade of the release a": {errors.New("bad"), installer{"east", "a"}},
	} {
		expect(t, want, judgeConfig(c.err, c.by)...)
	}
}
