package export

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/logs"
)

func TestARecordSaysWhoseLineItIsAndAGapIsMarkedBeforeTheNextLine(t *testing.T) {
	batch := batchAfter(logs.Position{}, "train", "a\xffb\xc3 € \x00\r", "")
	batch.Run.Restarts, batch.Gap = 2, true
	batch.Host.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "other"}, {APIVersion: "batch/v1", Kind: "Job", Name: "j", UID: "j-uid", Controller: new(true)},
	}
	attributes := func(more ...string) map[string]string {
		all := map[string]string{
			"farnode.cluster": "east", "k8s.node.name": "east", "k8s.namespace.name": "team", "k8s.pod.name": "train", "k8s.pod.uid": "train-uid",
			"k8s.container.name": "main", "k8s.container.restart_count": "2", "k8s.pod.label.app": "a",
			"farnode.job.kind": "Job", "farnode.job.name": "j", "farnode.job.uid": "j-uid", "k8s.job.name": "j", "k8s.job.uid": "j-uid",
		}
		for _, gap := range more {
			all["farnode.gap"] = gap
		}
		return all
	}
	copied := partOf(batch)
	clear(batch.Lines[0].Text)
	at := uint64(lineTime.UnixNano())
	want := []received{{gapOnRemoteText, at - 1, attributes("remote")}, {`a\xffb\xc3 € ` + "\x00\r", at, attributes()}, {"", at, attributes()}}
	if diff := cmp.Diff(want, flatten(request{copied}.encode("east", lineTime)), cmp.AllowUnexported(received{})); diff != "" {
		t.Error(diff)
	}
}

func TestAResourceStaysWithinTheUsualLimitOfAttributes(t *testing.T) {
	s := source{name: "p", labels: map[string]string{}, owner: &metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job"}}
	for i := range 500 {
		s.labels[fmt.Sprint(i)] = "v"
	}
	if r := s.resource("east"); len(r.Attributes) > 128 || r.DroppedAttributesCount != 500-maxLabels {
		t.Errorf("%d attributes, and %d dropped", len(r.Attributes), r.DroppedAttributesCount)
	}
}
