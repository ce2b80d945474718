package doctor

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func kueueObjects[Spec any](t *testing.T, text string) (objects []kueueObject[Spec]) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("["+text+"]"), &objects); err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestASetUpOfKueueThatCannotWorkIsNamed(t *testing.T) {
	const (
		ours  = "{metadata: {name: ours}, spec: {nodeLabels: {farnode.dev/cluster: east, gpu: a100}}}"
		alone = "resourceGroups: [{flavors: [{name: ours}]}, {flavors: [{name: local}]}]"
		fine  = "ok: these flavours lead to the node: ours"
	)
	checks := kueueObjects[admissionCheckSpec](t, `{metadata: {name: multi}, spec: {controllerName: kueue.x-k8s.io/multikueue}},
  {metadata: {name: scale}, spec: {controllerName: kueue.x-k8s.io/provisioning-request}}`)
	for _, c := range []struct{ flavour, queue, want string }{
		{"{spec: {topologyName: racks, nodeLabels: {gpu: a100}}}", "", ""},
		{"{spec: {topologyName: racks, nodeLabels: {farnode.dev/cluster: west}}}", "", ""},
		{"{spec: {topologyName: racks, nodeLabels: {farnode.dev/pool: gpu}}}", "", "FAIL: *is topology-aware"},
		{"{spec: {nodeLabels: {farnode.dev/cluster: east, farnode.dev/pool: cpu}}}", "", "FAIL: *label that it lacks"},
		{ours, alone, fine},
		{ours, "resourceGroups: [{flavors: [{name: local}, {name: ours}]}]", "warn: *and local; the whole job*nodeLabels"},
		{
			ours + ", {metadata: {name: west}, spec: {nodeLabels: {farnode.dev/cluster: west}}}",
			"resourceGroups: [{flavors: [{name: ours}, {name: west}]}]", "warn: *and west; such a job stays*a ClusterQueue of its own",
		},
		{ours, alone + ", admissionChecks: [multi]", "FAIL: *MultiKueue and farnode"},
		{ours, alone + ", admissionChecksStrategy: {admissionChecks: [{name: scale}]}", "warn: *autoscaler"},
		{ours, alone + ", admissionChecksStrategy: {admissionChecks: [{name: scale, onFlavors: [local]}]}", fine},
	} {
		setup := kueueSetup{kueueObjects[flavourSpec](t, c.flavour), kueueObjects[clusterQueueSpec](t, "{spec: {"+c.queue+"}}"), checks}
		expect(t, c.want, judgeKueue(translate.NodeLabels{marks.ClusterLabel: "east", marks.PoolLabel: "gpu"}, setup)...)
	}
}
