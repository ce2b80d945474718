package translate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestACopyIsSuspendedAgainUnlessTheFieldIsAnothers(t *testing.T) {
	rules, ray, host := eastRules(), builtinKind("ray"), payloadWith(t, "{entrypoint: ls, suspend: true}")
	copied := must(rules.Resource(ray, host, Payload(host))).Object
	checkSame(t, "a suspended copy is left", rules.SuspendedAgain(ray, host, copied) == nil, true)

	copied.Object["spec"] = map[string]any{"entrypoint": "theirs"}
	checkSame[any](t, "a resumed one", rules.SuspendedAgain(ray, host, copied).Object["spec"], map[string]any{"entrypoint": "theirs", "suspend": true})

	queued := copied.DeepCopy()
	queued.SetLabels(labels.Merge(queued.GetLabels(), labels.Set{marks.KueueQueueLabel: "theirs"}))
	checkSame(t, "one in a queue is left", rules.SuspendedAgain(ray, host, queued) == nil, true)

	rules.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		unstructured.RemoveNestedField(copied, "spec", "suspend")
		return copied, nil
	}
	checkSame(t, "one whose overlay drops the field is left", rules.SuspendedAgain(ray, host, copied) == nil, true)
}
