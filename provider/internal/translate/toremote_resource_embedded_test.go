package translate

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// withHead fills in HEAD, the least that a RayCluster's spec must have.
func withHead(spec string) string {
	return strings.ReplaceAll(spec, "HEAD", "headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}")
}

func TestAKindRefusesWhatTheKindThatItEmbedsWould(t *testing.T) {
	const service, gateway = "{rayClusterConfig: {HEAD}, ", "upgradeStrategy: {clusterUpgradeOptions: {stepSizePercent: 10, "
	for _, c := range []struct{ plugin, spec, want string }{
		{"raycluster", "{HEAD, managedBy: " + ManagedBy + "}", ""},
		{"raycluster", "{HEAD, enableInTreeAutoscaling: true}", "allow.operatorRoles"},
		{"rayservice", service + "managedBy: " + ManagedBy + "}", ""},
		{"rayservice", "{rayClusterConfig: {HEAD, managedBy: " + ManagedBy + "}}", "never start the RayCluster"},
		{"rayservice", service + "serveService: {spec: {type: LoadBalancer}}}", `"LoadBalancer" in spec.serveService.spec`},
		{"rayservice", service + "serveService: {metadata: {name: theirs}}}", "spec.serveService.metadata.name"},
		{"rayservice", service + gateway + "gatewayClassName: istio}}}", "gatewayClassName"},
		{"rayservice", service + gateway + "gatewayRef: {name: public}}}}", "gatewayRef"},
		{"raycronjob", "{jobTemplate: {spec: {clusterSelector: {ray.io/cluster: theirs}}}}", "spec.jobTemplate.spec.clusterSelector"},
		{"raycronjob", "{jobTemplate: {spec: {rayClusterSpec: {HEAD}, managedBy: " + ManagedBy + "}}}", "never start the RayJob"},
		{"scheduledspark", "{template: {mode: cluster}}", ""},
		{"scheduledspark", "{template: {mode: client}}", "spec.template.mode"},
		{"scheduledspark", "{template: {sparkConf: {spark.kubernetes.namespace: theirs}}}", "spark.kubernetes.namespace"},
	} {
		job := payloadWith(t, withHead(c.spec))
		_, err := eastRules().Resource(builtinKind(c.plugin), job, job)
		checkRefusal(t, c.plugin+" "+c.spec, err, c.want)
	}
}

func TestTheRunsOfARayCronJobCarryNoMarksOfTheHosts(t *testing.T) {
	job := payloadWith(t, withHead(`{jobTemplate: {spec: {rayClusterSpec: {HEAD}}, metadata: {
  labels: {team: a, farnode.dev/cluster: east, kueue.x-k8s.io/queue-name: q}, annotations: {farnode.dev/source: forged}}}}`))
	copied := must(eastRules().Resource(builtinKind("raycronjob"), job, job)).Object
	metadata, _, _ := unstructured.NestedMap(copied.Object, "spec", "jobTemplate", "metadata")
	checkSame(t, "the metadata of its runs", metadata, objectFrom(t, "{labels: {team: a}, annotations: {}}").Object)
}
