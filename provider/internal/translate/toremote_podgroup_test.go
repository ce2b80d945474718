package translate

import (
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestAPodGroupIsTheRemotesOwnOrTheWorkloadIsRefused(t *testing.T) {
	d := builtinKind("tensorflow")
	job := payloadWith(t, "{tfReplicaSpecs: {Worker: {template: {spec: {schedulingGroup: {podGroupName: gang}, containers: [{name: c}]}}}}}")
	r := eastRules()
	if _, err := r.Resource(d, job, job); err == nil || !strings.Contains(err.Error(), "add it to mappings.podGroups") {
		t.Errorf("without a mapping: got %v", err)
	}
	r.Config.Mappings.PodGroups = config.Map{{Name: "gang", Remote: new("theirs")}}
	copied := must(r.Resource(d, job, job)).Object
	checkSame(t, "the group", PodSpecs(d, copied.Object)[0].SchedulingGroup.PodGroupName, new("theirs"))
}
