package cluster

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestASubscriberHearsOfChangesUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notifier Notifier[int]
		var first, second []int
		term, end := context.WithCancel(t.Context())
		notifier.Subscribe(term, func(change int) { first = append(first, change) })
		notifier.Subscribe(t.Context(), func(change int) { second = append(second, change) })
		notifier.Notify(1)
		end()
		synctest.Wait()
		notifier.Notify(2)
		if !slices.Equal(first, []int{1}) || !slices.Equal(second, []int{1, 2}) {
			t.Errorf("they heard %v and %v", first, second)
		}
	})
}
