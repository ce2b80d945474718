package doctor

import (
	"testing"
	"time"
)

func TestOnlyClocksThatDifferMuchAreNamed(t *testing.T) {
	expect(t, "", judgeClocks(-2*time.Second)...)
	expect(t, "warn: the remote's clock is 1m0s ahead of the host's", judgeClocks(time.Minute)...)
	expect(t, "warn: the remote's clock is 1h0m0s behind the host's", judgeClocks(-time.Hour)...)
}
