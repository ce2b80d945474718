package bridge

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestOnlyAnOlderLeaseOfTheSameReplicaShowsARestore(t *testing.T) {
	lease := func(holder string, renewed time.Duration) *resourcelock.LeaderElectionRecord {
		return &resourcelock.LeaderElectionRecord{HolderIdentity: holder, RenewTime: metav1.NewTime(time.Unix(100, 0).Add(renewed))}
	}
	written := lease("me", 500*time.Nanosecond)
	for name, c := range map[string]struct {
		read *resourcelock.LeaderElectionRecord
		want bool
	}{
		"as the host stores it":          {lease("me", 0), false},
		"a renewal whose reply was lost": {lease("me", time.Second), false},
		"another's, by a slow clock":     {lease("other", -time.Second), false},
		"an earlier renewal":             {lease("me", -time.Second), true},
	} {
		if got := undoes(c.read, written); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
