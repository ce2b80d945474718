package translate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestAnAdapterThatFailsHoldsEveryChangeButASuspend(t *testing.T) {
	rules, ray, sent := eastRules(), builtinKind("ray"), essenceWith(t, "{entrypoint: old}")
	copied := must(rules.Resource(ray, sent, sent)).Object
	// It came after the job was forwarded. It would refuse that job, and rewrite any other.
	rules.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		if entrypoint, _, _ := unstructured.NestedString(copied, "spec", "entrypoint"); entrypoint == "old" {
			return nil, fault.Refuse("too old")
		}
		return copied, unstructured.SetNestedField(copied, "rewritten", "spec", "jobId")
	}
	edit := func(spec string) (Copy[*unstructured.Unstructured], error) {
		host := essenceWith(t, spec)
		return rules.ResourceEdit(ray, host, sent, host, copied)
	}

	for _, spec := range []string{"{entrypoint: new}", "{entrypoint: old, suspend: true, backoffLimit: 9}"} {
		if got, err := edit(spec); !fault.IsTerminal(err) {
			t.Errorf("%s gives %v and %v, not a refusal", spec, got.Object, err)
		}
	}
	checkSame[any](t, "the suspended spec", must(edit("{entrypoint: old, suspend: true}")).Object.Object["spec"], map[string]any{"entrypoint": "old", "suspend": true})
}
