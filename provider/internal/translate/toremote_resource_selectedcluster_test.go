package translate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
)

func TestARayJobMaySelectAClusterThatIsMapped(t *testing.T) {
	job, r := payloadWith(t, "{entrypoint: ls, clusterSelector: {ray.io/cluster: shared}}"), eastRules()
	r.Config.Mappings.Objects = []config.ObjectMapping{{Kind: "RayCluster", Name: "shared", Remote: new("theirs")}}
	copied := must(r.Resource(builtinKind("ray"), job, job)).Object
	spec, _, _ := unstructured.NestedMap(copied.Object, "spec")
	checkSame(t, "the spec", spec, map[string]any{"entrypoint": "ls", "clusterSelector": map[string]any{"ray.io/cluster": "theirs"}})
}
