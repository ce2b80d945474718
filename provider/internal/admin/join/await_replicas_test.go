package join

import (
	"cmp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestAReplicaIsJudgedOnlyByWhatItSaysOfTheNewFiles(t *testing.T) {
	want := cluster.ReplicaState{Config: "new", Kubeconfig: "new"}
	for _, c := range []struct {
		state   cluster.ReplicaState
		cause   string
		outlook install.Outlook
	}{
		{want, "", install.Passing},
		{cluster.ReplicaState{Config: "old", Kubeconfig: "new", Rejected: "bad"}, "yet to read the config", install.Passing},
		{cluster.ReplicaState{Config: "new", Kubeconfig: "new", Rejected: "bad"}, "bad", install.Failed},
		{cluster.ReplicaState{Config: "new", Kubeconfig: "new", RestartNeeded: []string{"remote"}}, "another remote", install.Passing},
		{cluster.ReplicaState{Config: "new", Kubeconfig: "old"}, "yet to take up", install.Passing},
		{cluster.ReplicaState{Config: "new", Kubeconfig: "old", KubeconfigProblem: "refused"}, "refused", install.Stuck},
		{cluster.ReplicaState{Config: "new", Kubeconfig: "new", KubeconfigProblem: "refused"}, "", install.Passing},
	} {
		got := cmp.Or(replicaProblem("a", c.state, want), &install.Problem{})
		if !strings.Contains(got.Cause, c.cause) || (got.Cause == "") != (c.cause == "") || got.Outlook != c.outlook {
			t.Errorf("%+v: got %+v", c.state, got)
		}
	}
}

func TestAPodWithNoRoomIsWaitedForWhileTheHostAddsAMachine(t *testing.T) {
	for reason, want := range map[string]install.Outlook{"TriggeredScaleUp": install.Passing, "NotTriggerScaleUp": install.Stuck} {
		if got := judgeEvents(&install.Problem{Outlook: install.Stuck}, &corev1.Pod{}, []corev1.Event{{Reason: reason}}); got.Outlook != want {
			t.Errorf("%s: got %+v", reason, got)
		}
	}
}
