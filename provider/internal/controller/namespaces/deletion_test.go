package namespaces

import (
	"testing"
	"time"

	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestWhatAnAnswerSaysOfANamespace(t *testing.T) {
	for name, c := range map[string]struct {
		last       Stage
		state      cluster.NamespaceState
		isOnDemand bool
		want       Stage
	}{
		"a sign is confirmed":               {Suspected, cluster.NamespaceTerminating, false, Terminating},
		"or was none":                       {Seen, cluster.NamespaceActive, false, InUse},
		"a refusal alone proves nothing":    {Suspected, cluster.NamespaceClosed, false, InUse},
		"but follows a deletion":            {Terminating, cluster.NamespaceClosed, false, ShutOut},
		"also one that an earlier term saw": {Seen, cluster.NamespaceClosed, true, ShutOut},
		"a listed one is missed":            {Terminating, cluster.NamespaceGone, false, Gone},
		"any other is forgotten":            {Terminating, cluster.NamespaceGone, true, InUse},
		"it is made again":                  {ShutOut, cluster.NamespaceActive, false, InUse},
	} {
		if got := (Deletion{Stage: c.last}).after(c.state, c.isOnDemand, time.Now()).Stage; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestTheSameAnswerKeepsItsTime(t *testing.T) {
	first := Deletion{Stage: Terminating}.after(cluster.NamespaceClosed, false, time.Now())
	if again := first.after(cluster.NamespaceClosed, false, first.Since.Add(time.Hour)); !again.Since.Equal(first.Since) {
		t.Errorf("it is shut out since %s, want %s", again.Since, first.Since)
	}
}
