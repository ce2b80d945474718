package references

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheReasonToWaitIsThatOfTheFirstReferenceHoweverSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, began := errors.New("first"), time.Now()
		got := eachAtOnce([]error{nil, first, errors.New("second")}, func(i int, err error) error {
			time.Sleep(time.Duration(3-i) * time.Second)
			return err
		})
		if took := time.Since(began); !errors.Is(got, first) || took != 3*time.Second {
			t.Errorf("got %v after %s", got, took)
		}
	})
}
