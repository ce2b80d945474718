package translate

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
)

func jsonOf[T any](value T) string { return string(must(json.Marshal(value))) }

func TestAJobsSchedulerIsMappedOrItsLossIsTold(t *testing.T) {
	for plugin, spec := range map[string]string{
		"tensorflow": "{tfReplicaSpecs: {Worker: {template: {spec: {schedulerName: gang, containers: [{name: c}]}}}}}",
		"spark": `{driver: {schedulerName: gang}, executor: {schedulerName: gang, template: {spec: {schedulerName: gang}}}, sparkConf: {
  spark.kubernetes.scheduler.name: gang, spark.kubernetes.driver.scheduler.name: gang, spark.kubernetes.executor.scheduler.name: gang}}`,
	} {
		r, d, job := eastRules(), builtinKind(plugin), payloadWith(t, spec)
		dropped := must(r.Resource(d, job, job))
		checkSame(t, plugin+" names a scheduler", strings.Contains(jsonOf(dropped.Object.Object["spec"]), "scheduler"), false)
		checkNotes(t, plugin, dropped.Notes, `scheduler "gang" is not in mappings.schedulers`)

		r.Config.Mappings.Schedulers = config.Map{{Name: "gang", Remote: new("volcano")}}
		mapped := must(r.Resource(d, job, job))
		checkSame(t, plugin+"'s mapped names", strings.Count(jsonOf(mapped.Object.Object["spec"]), "volcano"), strings.Count(spec, "gang"))
		checkNotes(t, plugin, mapped.Notes, "")
	}
}

func TestAJobThatRunsKeepsItsSchedulerAndItsNetworks(t *testing.T) {
	const spec = `{rayClusterSpec: {workerGroupSpecs: [{groupName: g, replicas: 1, template: {
  metadata: {annotations: {k8s.v1.cni.cncf.io/networks: rdma}}, spec: {schedulerName: volcano, containers: [{name: c}]}}}]}}`
	// The earlier release let both pass.
	earlier, ray, sent := eastRules(), builtinKind("ray"), payloadWith(t, spec)
	earlier.Config.Mappings.Schedulers, earlier.Config.Mappings.Networks = config.Map{{Name: "*"}}, config.Map{{Name: "*"}}
	copied := must(earlier.Resource(ray, sent, sent)).Object
	checkSame(t, "is current", eastRules().ResourceIsCurrent(sent, copied), true)

	scaled := payloadWith(t, strings.Replace(spec, "replicas: 1", "replicas: 2", 1))
	edit := must(eastRules().ResourceEdit(ray, scaled, sent, scaled, copied))
	checkSame(t, "the spec", jsonOf(edit.Object.Object["spec"]), strings.Replace(jsonOf(copied.Object["spec"]), `"replicas":1`, `"replicas":2`, 1))
	checkNotes(t, "the edit", edit.Notes, "")
}

func TestAJobsNetworksAreMappedOnce(t *testing.T) {
	const annotation = "k8s.v1.cni.cncf.io/networks"
	inherited := payloadWith(t, "{}")
	inherited.SetAnnotations(map[string]string{annotation: "rdma"})
	for _, c := range []struct{ plugin, spec string }{
		{"tensorflow", "{tfReplicaSpecs: {Worker: {template: {metadata: {annotations: {" + annotation + ": rdma}}, spec: {}}}}}"},
		{"spark", "{driver: {annotations: {" + annotation + ": rdma}}}"},
		{"spark", "{sparkConf: {spark.kubernetes.executor.annotation." + annotation + ": rdma}}"},
		{"dask", ""},
	} {
		r, d, job := eastRules(), builtinKind(c.plugin), inherited
		if c.spec != "" {
			job = payloadWith(t, c.spec)
		}
		_, err := r.Resource(d, job, job)
		checkRefusal(t, c.plugin+c.spec, err, "mappings.networks")
		r.Config.Mappings.Networks = config.Map{{Name: "rdma", Remote: new("ib")}}
		checkSame(t, c.plugin+c.spec, strings.Count(jsonOf(must(r.Resource(d, job, job)).Object.Object), annotation+`":"ib"`), 1)
	}
}

// busyHost fetches a secret in an init container, and is OpenShift, AKS and Kuma at once.
type busyHost struct{ quietHost }

func (busyHost) DryRun(asked *corev1.Pod) (*corev1.Pod, error) {
	pod := asked.DeepCopy()
	pod.Spec.InitContainers = []corev1.Container{{Name: "fetch"}}
	if pod.Labels["kuma.io/sidecar-injection"] != "disabled" {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: "kuma-init"})
	}
	pod.Annotations[OpenShiftConstraint] = "restricted-v2"
	eachContainer(&pod.Spec, func(c *corev1.Container) {
		c.SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(1000880000))}
		if pod.Annotations["kubernetes.azure.com/no-http-proxy-vars"] != "true" {
			c.Env = append(c.Env, corev1.EnvVar{Name: "HTTP_PROXY", Value: "proxy"})
		}
	})
	return pod, nil
}

func TestATemplateGetsFromADryRunNothingThatHoldsOnlyOnTheHost(t *testing.T) {
	d, job := builtinKind("tensorflow"), payloadWith(t, `{tfReplicaSpecs: {Worker: {template: {
  metadata: {labels: {inject-flyte-secrets: "true"}}, spec: {containers: [{name: c}]}}}}}`)
	spec := PodSpecs(d, must(eastRules().Admit(d, job, busyHost{})).Object)[0]
	checkSame(t, "containers", spec.Containers, []corev1.Container{{Name: "c"}})
	checkSame(t, "init containers", spec.InitContainers, []corev1.Container{{Name: "fetch", SecurityContext: &corev1.SecurityContext{}}})
}
