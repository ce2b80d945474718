package workload

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestOnlyWhatNoWriteCanUndoShowsARollback(t *testing.T) {
	held, free := progress{copy: "a"}, progress{copy: "a", ungated: true}
	placed, stopping := progress{copy: "a", ungated: true, node: "n"}, progress{copy: "a", ungated: true, node: "n", deleted: true}
	for name, c := range map[string]struct {
		seen []progress
		now  progress
		want bool
	}{
		"a first reading":                    {nil, held, false},
		"each step forward":                  {[]progress{held, free, placed}, stopping, false},
		"the copy after a hand-back":         {[]progress{placed}, progress{copy: "b"}, false},
		"gated again":                        {[]progress{free}, held, true},
		"off its node":                       {[]progress{placed}, free, true},
		"on another node":                    {[]progress{placed}, progress{copy: "a", ungated: true, node: "other"}, true},
		"no longer deleted":                  {[]progress{stopping}, placed, true},
		"an old reading takes nothing away":  {[]progress{placed, held}, free, true},
		"nor does it count against the next": {[]progress{placed, held}, placed, false},
	} {
		var most progress
		for _, reading := range c.seen {
			most = most.with(reading)
		}
		if got := most.isUndoneIn(c.now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestACopyThatWasRolledBackIsDeletedAndNeverStartedOrMoved(t *testing.T) {
	deleted := []step{stepDeleteCopy, stepWarnRolledBack}
	back := facts{traits: pod, claimed: true, recorded: true, keepsCopies: true, rolledBack: true, copy: &copyFacts{gated: true, idle: true}}
	checkPlans(t, plan, map[string]planCase{
		"a pod that is gated again":  {back, deleted},
		"a job whose end was undone": {facts{traits: job, host: ended, recorded: true, rolledBack: true, copy: running}, deleted},
		"a second run's end is not shown": {
			facts{host: ended, recorded: true, copy: &copyFacts{outcome: kinds.Succeeded, ranAgain: true}}, []step{stepRemoveFinalizer},
		},
	})
	checkPlans(t, inquiries, map[string]planCase{"a cache cannot show it": {back, []step{stepConfirmRollback, stepCheckEnd}}})
	if canHandBack(back) {
		t.Error("it could go to another member")
	}
}

func TestOnlyAKindThatNeverEndsRecoversAndNotFromALoss(t *testing.T) {
	cluster, err := kinds.Parse("cluster.yaml", []byte(`{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: cluster,
  resource: {group: example.com, version: v1, kind: Cluster, plural: clusters}, pods: [{template: spec.template}],
  succeeded: "false", failed: status.state == "failed", statuses: {failed: {state: failed, reason: "${reason}"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		definition *kinds.Definition
		reason     string
		record     marks.Record
		want       bool
	}{
		"a cluster that its operator called failed": {cluster, "NoQuota", marks.Record{}, true},
		"one that was lost":                         {cluster, "Lost", marks.Record{}, false},
		"one whose record says so":                  {cluster, "", marks.Record{Lost: true}, false},
		"a job":                                     {builtinRay(t), "AppFailed", marks.Record{}, false},
	} {
		host := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"state": "failed", "reason": c.reason}}}
		if got := mayRecover(c.definition, host, c.record); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAnotherRunHasOtherContainers(t *testing.T) {
	ranAs := func(id string) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", ContainerID: id}}}}
	}
	for id, want := range map[string]bool{"first": false, "": false, "second": true} {
		if got := showsAnotherRun(ranAs("first"), ranAs(id)); got != want {
			t.Errorf("container %q: got %t", id, got)
		}
	}
}
