package namespaces

import (
	"testing"
	"time"

	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestWhatAnAnswerSaysOfANamespace(t *testing.T) {
	for name, c := range map[string]struct {
		last  Stage
		state cluster.NamespaceState
		use   use
		want  Stage
	}{
		"a sign is confirmed":               {Suspected, cluster.NamespaceTerminating, use{}, Terminating},
		"or was none":                       {Seen, cluster.NamespaceActive, use{}, InUse},
		"a refusal alone proves nothing":    {Suspected, cluster.NamespaceClosed, use{}, InUse},
		"but follows a deletion":            {Terminating, cluster.NamespaceClosed, use{}, ShutOut},
		"also one that an earlier term saw": {Seen, cluster.NamespaceClosed, use{isOnDemand: true}, ShutOut},
		"unless the rights outlive it":      {Terminating, cluster.NamespaceClosed, use{keepsRights: true}, Terminating},
		"which confirms no earlier mark":    {Seen, cluster.NamespaceClosed, use{keepsRights: true}, Seen},
		"a listed one is missed":            {Terminating, cluster.NamespaceGone, use{}, Gone},
		"any other is forgotten":            {Terminating, cluster.NamespaceGone, use{isOnDemand: true}, InUse},
		"it is made again":                  {ShutOut, cluster.NamespaceActive, use{}, InUse},
	} {
		if got := (Deletion{Stage: c.last}).after(c.state, c.use, time.Now()).Stage; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestTheSameAnswerKeepsItsTime(t *testing.T) {
	first := Deletion{Stage: Terminating}.after(cluster.NamespaceClosed, use{}, time.Now())
	if again := first.after(cluster.NamespaceClosed, use{}, first.Since.Add(time.Hour)); !again.Since.Equal(first.Since) {
		t.Errorf("it is shut out since %s, want %s", again.Since, first.Since)
	}
}
