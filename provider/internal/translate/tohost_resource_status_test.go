package translate

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestTheHostsGenerationIsObservedOnlyOnceTheCopysIs(t *testing.T) {
	for name, c := range map[string]struct {
		host     string
		observed int64
		want     any
	}{
		"the copy is current":    {"spec: {v: 1}", 7, int64(3)},
		"the operator is behind": {"spec: {v: 1}, status: {observedGeneration: 2}", 6, int64(2)},
		"an edit is unsent":      {"spec: {v: 2}, status: {observedGeneration: 2}", 7, int64(2)},
		"none was observed yet":  {"spec: {v: 1}", 6, int64(2)},
	} {
		const metadata = "metadata: {name: j, namespace: team, generation: 3}, "
		sent := objectFrom(t, "{"+metadata+"spec: {v: 1}}")
		copied := must(eastRules().Resource(builtinKind("ray"), sent, Payload(sent))).Object
		copied.SetGeneration(7)
		copied.Object["status"] = map[string]any{"observedGeneration": c.observed}
		status, _ := eastRules().ResourceStatus(builtinKind("ray"), objectFrom(t, "{"+metadata+c.host+"}"), copied)
		checkSame(t, name, status["observedGeneration"], c.want)
	}
}

func TestAHugeStatusIsCutDownButKeepsItsOutcome(t *testing.T) {
	conditions := []any{map[string]any{"type": "Failed", "status": "True", "message": strings.Repeat("x", MaxResourceStatus/2)}}
	for range maxItems {
		conditions = append(conditions, map[string]any{"type": "Running", "status": "False"})
	}
	copied := &unstructured.Unstructured{Object: map[string]any{
		"status": map[string]any{"conditions": conditions, "log": strings.Repeat("x", MaxResourceStatus/2)},
	}}
	pytorch := builtinKind("pytorch")
	status, cut := eastRules().ResourceStatus(pytorch, copied, copied)
	checkSame(t, "the fields that were cut", cut, []string{"log"})
	checkSame(t, "it fits", jsonSize(status) <= MaxResourceStatus, true)
	checkSame(t, "the outcome", pytorch.Outcome(WithStatus(copied, status)), kinds.Failed)
}
