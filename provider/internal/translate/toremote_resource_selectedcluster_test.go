package translate

import (
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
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

func TestARayJobCannotPickTheKindThatItsClusterIsMappedAs(t *testing.T) {
	job := payloadWith(t, `{clusterSelector: {"": TrainingRuntime, ray.io/cluster: theirs}}`)
	_, err := rulesFrom(t, `mappings: {objects: [{kind: TrainingRuntime, name: "*"}]}`).Resource(builtinKind("ray"), job, job)
	checkRefusal(t, "an empty key", err, `RayCluster "TrainingRuntime" is not mapped`)
}

func TestASubmitterThatIsLeftToKubeRayEscapesNoAccountAndNoPolicy(t *testing.T) {
	d, policies := builtinKind("ray"), []*networkingv1.NetworkPolicy{policyWith(t, "policyTypes: [Egress]")}
	for fields, isLeft := range map[string]bool{
		"entrypoint: ls": true,
		"submitterPodTemplate: {spec: {containers: [{name: ray-job-submitter}]}}": true,
		"submissionMode: HTTPMode":              false,
		"submitterPodTemplate: " + bareTemplate: false,
	} {
		var refusal, wait string
		if isLeft {
			refusal, wait = "give it that template, or lead to that account with mappings", "does not have spec.submitterPodTemplate"
		}
		job, r := payloadWith(t, "{clusterSelector: {ray.io/cluster: shared}, "+fields+"}"), eastRules()
		r.Config.Mappings.Objects = []config.ObjectMapping{{Kind: "RayCluster", Name: "shared"}}
		copied := must(r.Resource(d, job, job))
		checkSame(t, fields+" has a note", strings.Contains(strings.Join(copied.Notes, ""), "makes that pod by itself"), isLeft)
		checkPolicyFault(t, fields, r.CheckPolicies(policies, d, job, copied.Object), wait)

		r.Config.Mappings.DefaultServiceAccount = "guest"
		_, err := r.Resource(d, job, job)
		checkRefusal(t, fields, err, refusal)
	}
}
