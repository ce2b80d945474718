package guard

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALeaderThatSleptPastItsLeaseIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(10 * time.Second)
		lease := Lease{End: func() time.Time { return end }}
		if err := lease.Check(); err != nil {
			t.Errorf("within the lease: %v", err)
		}
		time.Sleep(11 * time.Second)
		if lease.Check() == nil {
			t.Error("the lease has ended, and the check passes")
		}
	})
}
