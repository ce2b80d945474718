package guard

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestOnlyAMarkedNodeWithNoMachineIsFarnodes(t *testing.T) {
	for name, c := range map[string]struct {
		label, fingerprint, machine string
		conflict                    bool
	}{
		"it has the label":         {"east", "", "", false},
		"it has a fingerprint":     {"", "abc", "", false},
		"it has neither":           {"", "", "", true},
		"it has another's label":   {"west", "", "", true},
		"it is a labelled machine": {"east", "abc", "id", true},
	} {
		node := &corev1.Node{}
		node.Name = "east"
		node.Labels = map[string]string{marks.ClusterLabel: c.label}
		node.Annotations = map[string]string{marks.RemoteAnnotation: c.fingerprint}
		node.Status.NodeInfo.MachineID = c.machine
		if err := CheckVirtual(node); IsConflict(err) != c.conflict {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestHowAFingerprintComparesWithTheRecordedOne(t *testing.T) {
	for recorded, want := range map[string]remoteMatch{
		"":                       sameRemote,
		"new":                    sameRemote,
		UnverifiedPrefix + "new": unverifiedRemote,
		"old":                    changedRemote,
		UnverifiedPrefix + "old": changedRemote,
	} {
		if got := compare(recorded, "new"); got != want {
			t.Errorf("%q: got %d, want %d", recorded, got, want)
		}
	}
}

func TestARemoteWithoutProofMayServeOnlyANodeWithNoJobsToLose(t *testing.T) {
	copied := marks.Record{Node: "east", Copy: marks.Copy{Namespace: "team", Name: "job", UID: "copy"}}
	claimed := marks.Record{Node: "east"}
	elsewhere := marks.Record{Node: "west", Copy: copied.Copy}
	for name, c := range map[string]struct {
		record    marks.Record
		outcome   kinds.Outcome
		match     remoteMatch
		contested bool
		// proofs is how many objects are looked for, and conflict is a part of the message.
		proofs   int
		conflict string
	}{
		"a running job, and a changed remote":     {copied, kinds.Unfinished, changedRemote, false, 1, "kubectl annotate node east"},
		"a running job, and an unverified remote": {copied, kinds.Unfinished, unverifiedRemote, false, 2, "delete those jobs"},
		"a claim alone, and a changed remote":     {claimed, kinds.Unfinished, changedRemote, false, 0, "kubectl annotate node east"},
		"a claim alone, and an unverified remote": {claimed, kinds.Unfinished, unverifiedRemote, true, 0, ""},
		"a finished job":                          {copied, kinds.Succeeded, changedRemote, false, 0, ""},
		"another node's job":                      {elsewhere, kinds.Unfinished, changedRemote, false, 0, ""},
		"no job, but another farnode":             {copied, kinds.Succeeded, changedRemote, true, 0, "another farnode"},
	} {
		t.Run(name, func(t *testing.T) {
			jobs := &runningJobs{node: "east"}
			host := &metav1.ObjectMeta{Annotations: map[string]string{marks.RecordAnnotation: c.record.String()}}
			jobs.add(corev1.SchemeGroupVersion.WithResource("pods"), host, c.outcome)
			if proofs := jobs.proofs(c.match, marks.Owner{Node: "east"}); len(proofs) != c.proofs {
				t.Errorf("it looks for %v, want %d objects", proofs, c.proofs)
			}
			err := jobs.conflictWithoutProof(c.match, c.contested)
			if IsConflict(err) != (c.conflict != "") || !strings.Contains(fmt.Sprint(err), c.conflict) {
				t.Errorf("got %v, want %q", err, c.conflict)
			}
		})
	}
}
