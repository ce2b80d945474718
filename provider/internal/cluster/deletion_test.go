package cluster

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAnObjectThatNothingHoldsIsDeletedAgain(t *testing.T) {
	marked := func(ago time.Duration, grace int64, finalizers ...string) metav1.ObjectMeta {
		return metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: time.Now().Add(-ago)}, DeletionGracePeriodSeconds: &grace, Finalizers: finalizers}
	}
	for name, c := range map[string]struct {
		object       metav1.ObjectMeta
		again, later bool
	}{
		"not deleted":        {},
		"left to a kubelet":  {object: marked(time.Minute, 30)},
		"has a finalizer":    {object: marked(time.Minute, 0, "example.com/hold")},
		"only just marked":   {object: marked(0, 0), later: true},
		"marked a while ago": {object: marked(time.Minute, 0), again: true},
	} {
		again, recheck := DeletionStalled(&c.object, time.Now())
		if later := recheck > 0; again != c.again || later != c.later {
			t.Errorf("%s: delete again is %t and look later is %t", name, again, later)
		}
	}
}
