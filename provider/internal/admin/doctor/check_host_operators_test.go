package doctor

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestAHostOperatorMustBeKeptFromTheNodesJobs(t *testing.T) {
	const toys = "toys.example.com"
	operated := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"phase": "Running"}}}
	operated.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "toy-operator", Subresource: "status"}})
	jobIn := func(state translate.State) []inventory.Workload {
		return []inventory.Workload{{}, {Resource: operated, State: state}}
	}
	served, both := []string{toys}, sets.New(marks.StatusPolicy("east", toys), marks.ChildrenPolicy("east", toys))
	for want, signs := range map[string]operatorSigns{
		"": {},
		"ok: admission policies keep them from the node's " + toys: {served, both, jobIn(translate.StateFailed)},
		"FAIL: the host's own operator (toy-operator) acts on":     {served, both, jobIn(translate.StateWaiting)},
		"FAIL: no admission policy*for " + toys:                    {served, sets.New(marks.StatusPolicy("east", toys)), nil},
	} {
		expect(t, want, judgeHostOperators("east", signs)...)
	}
}
