package queue

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRepairsOfOneObjectSlowDownAndHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repairs := NewRepairs[string](time.Minute)
		for range freeRepairs {
			if wait := repairs.Wait("contested"); wait != 0 {
				t.Fatalf("one of the first waits for %s", wait)
			}
			repairs.Note("contested")
		}
		if wait, other := repairs.Wait("contested"), repairs.Wait("other"); wait != time.Minute || other != 0 {
			t.Errorf("the next waits for %s, and another object's for %s", wait, other)
		}
		time.Sleep(time.Minute + time.Second)
		if wait := repairs.Wait("contested"); wait != 0 {
			t.Errorf("after the interval it waits for %s", wait)
		}
	})
}
