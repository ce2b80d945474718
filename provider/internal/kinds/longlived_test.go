package kinds

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAKindWithNoOutcomesEndsOnlyByARecordedLoss(t *testing.T) {
	lost := &unstructured.Unstructured{Object: object(t, "{metadata: {uid: own}, status: {phase: Running}}")}
	lost.SetAnnotations(map[string]string{marks.RecordAnnotation: marks.Record{UID: "own", Lost: true}.String()})
	for change, want := range map[string]struct {
		longLived bool
		ofLost    Outcome
	}{
		`{}`:                   {false, Unfinished},
		`{succeeded: "false"}`: {true, Unfinished},
		`{succeeded: "", failed: "", statuses: {waiting: {note: "${message}"}}}`: {true, Failed},
	} {
		d, err := parseWith(t, change)
		if err != nil {
			t.Fatalf("%s: %v", change, err)
		}
		if d.IsLongLived() != want.longLived || d.Outcome(lost) != want.ofLost {
			t.Errorf("%s: long-lived is %t, and the outcome %d", change, d.IsLongLived(), d.Outcome(lost))
		}
		if len(d.Statuses.Failed) == 0 {
			t.Errorf("%s: no status tells of a loss", change)
		}
	}
}
