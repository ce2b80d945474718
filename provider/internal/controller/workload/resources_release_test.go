package workload

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestADroppedReferenceGoesOnlyOnceNoPodCanNeedIt(t *testing.T) {
	using, settled := podsInUse{text: []byte("old"), ready: 2, all: 2}, podsInUse{ready: 2, all: 2}
	rolling, none := podsInUse{ready: 1, all: 2}, podsInUse{}
	for name, c := range map[string]struct {
		looks []podsInUse
		apart time.Duration
		goes  bool
	}{
		"a pod uses it":                     {[]podsInUse{using, using}, unsettledTime, false},
		"one look proves nothing":           {[]podsInUse{using, settled}, unsettledTime, false},
		"all pods are ready without it":     {[]podsInUse{settled, settled}, settledTime, true},
		"an old pod came back":              {[]podsInUse{settled, using, settled}, settledTime, false},
		"a pod is not ready":                {[]podsInUse{settled, rolling, settled}, time.Minute, false},
		"there is no pod":                   {[]podsInUse{none, none}, time.Minute, false},
		"there has been none for very long": {[]podsInUse{none, none}, unsettledTime, true},
	} {
		watch, now := dropWatch{dropped: sets.New("old")}, time.Now()
		var free sets.Set[string]
		for _, pods := range c.looks {
			watch, free = watch.after(pods, now)
			now = now.Add(c.apart)
		}
		if free.Has("old") != c.goes {
			t.Errorf("%s: got %v", name, free)
		}
	}
}
