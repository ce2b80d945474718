package cluster

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyAKindThatHasLongBeenForbiddenIsAskedForSeldom(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", nil)
	for name, c := range map[string]struct {
		state      State
		sinceStart time.Duration
		want       time.Duration
	}{
		"a role that predates it":   {State{Err: forbidden}, time.Hour, 30 * time.Second},
		"a rule that is on its way": {State{Err: forbidden}, time.Minute, 0},
		"a rule that has been lost": {State{Listed: true, Err: forbidden}, time.Hour, 0},
		"an outage":                 {State{Err: apierrors.NewServiceUnavailable("")}, time.Hour, 0},
	} {
		if got := pauseForRule(c.state, c.sinceStart); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
