package kinds

import (
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/internal/merge"
)

func TestEachListOfAKindHasItsMergeKey(t *testing.T) {
	definitions := builtins(t)
	for _, c := range []struct{ kind, path, want string }{
		{"RayJob.v1", "spec.rayClusterSpec.workerGroupSpecs", "groupName"},
		{"RayJob.v1", "spec.rayClusterSpec.workerGroupSpecs.template.spec.containers.volumeMounts", "mountPath"},
		{"RayJob.v1", "spec.rayClusterSpec.autoscalerOptions.env", "name"},
		{"DaskJob.v1", "spec.job.spec.volumes", "name"},
		{"SparkApplication.v1beta2", "spec.executor.secrets", "path"},
		{"SparkApplication.v1beta2", "spec.driver.sidecars.ports", "containerPort"},
		{"SparkApplication.v1beta2", "spec.driver.tolerations", "key,operator,value,effect"},
		{"SparkApplication.v1beta2", "spec.arguments", ""},
	} {
		schema := definitions[c.kind].MergeSchema()
		var key merge.ListKey
		for field := range strings.SplitSeq(c.path, ".") {
			schema, key = schema.Field(field)
		}
		if got := strings.Join(key.Fields, ","); got != c.want {
			t.Errorf("%s of %s: got the key %q, want %q", c.path, c.kind, got, c.want)
		}
	}
}
