package translate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAJobThatWouldReachPastItsOwnPodsIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"{clusterSelector: {a: b}}":                          `spec.clusterSelector.a: RayCluster "b" is not mapped`,
		"{rayClusterSpec: {managedBy: " + ManagedBy + "}}":   "would never start the RayCluster",
		"{clusterSelector: {}}":                              "",
		"{rayClusterSpec: {enableInTreeAutoscaling: true}}":  "allow.operatorRoles",
		"{rayClusterSpec: {enableInTreeAutoscaling: false}}": "",
		"{submitterPodTemplate: {spec: {hostPID: true}}}":    "allow.hostNamespaces",
		"{submitterPodTemplate: {spec: {containers: 1}}}":    "is not valid in a pod",
	} {
		job := payloadWith(t, spec)
		_, err := eastRules().Resource(builtinKind("ray"), job, job)
		checkRefusal(t, spec, err, want)
	}
}

func TestATemplateLosesWhatIsTheHostsAndKeepsFieldsThatFarnodeDoesNotKnow(t *testing.T) {
	job := payloadWith(t, `{managedBy: `+ManagedBy+`, submitterPodTemplate: {
  metadata: {namespace: other, labels: {farnode.dev/owner: o, app: a}},
  spec: {future: 1, nodeSelector: {farnode.dev/cluster: east}, tolerations: [{key: virtual-kubelet.io/provider}, {key: gpu, future: 1}]}}}`)
	want := payloadWith(t, `{submitterPodTemplate: {
  metadata: {labels: {app: a, farnode.dev/owner: "`+eastRules().Owner.ID()+`", farnode.dev/host-namespace: team}},
  spec: {future: 1, enableServiceLinks: false, tolerations: [{key: gpu, future: 1}]}}}`)
	checkSame(t, "spec", must(eastRules().Resource(builtinKind("ray"), job, job)).Object.Object["spec"], want.Object["spec"])
}

func TestRaysNamesOutsideItsTemplatesGoThroughTheMappings(t *testing.T) {
	labelled := payloadWith(t, "{}")
	labelled.SetLabels(map[string]string{"ray.io/priority-class-name": "high"})
	for want, job := range map[string]*unstructured.Unstructured{
		"mappings.priorityClasses": labelled,
		"mappings.claims":          payloadWith(t, "{rayClusterSpec: {gcsFaultToleranceOptions: {storage: {claimName: theirs}}}}"),
	} {
		_, err := eastRules().Resource(builtinKind("ray"), job, job)
		checkRefusal(t, want, err, want)
	}
}
