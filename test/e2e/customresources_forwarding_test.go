package e2e

import (
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/sandbox"
)

func TestACopyFollowsItsSourceAndReportsBack(t *testing.T) {
	parallel(t)
	_, _, west := rayAndSparkClusters(t)
	r := newRig(t, setup{remote: west, plugins: "ray"})

	r.run("the status is mirrored whole, with what leaves it", func(r *rig) {
		ray := routingKind{r, sandbox.RayJob}
		r.apply(routingRayJob("status", "", routingSelected, ""))
		ray.awaitForwarded("status")
		ray.report("status", `{"jobDeploymentStatus": "Running", "jobId": "j", "dashboardURL": "head:8265", "message": "busy", "failed": 1,
  "rayClusterStatus": {"desiredCPU": "2", "endpoints": {"client": "10001"}, "head": {"podIP": "10.0.0.1"}, "conditions": [
    {"type": "HeadPodReady", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
		ray.report("status",
			`{"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "succeeded": 1, "endTime": "2026-01-01T00:01:00Z"}`)
	})

	r.run("suspend, resume and scaling arrive, and the remote's defaults stay and cause no write", func(r *rig) {
		ray := routingKind{r, sandbox.RayJob}
		routingHook{
			cluster: west, namespace: r.remoteNamespace, resource: sandbox.RayJob.Resource, labels: "defaults: wanted", spec: remoteDefaults,
		}.start(r)
		job := routingRayJob("edited", "defaults: wanted", routingSelected, "")
		routingAwaitAdmission(r, west, r.remoteNamespace, sandbox.RayJob.Resource, job, "remote-class")
		writes := func() []string {
			return routingWrites(r, west, r.remoteUser.Name, r.remoteNamespace, "rayjobs", "edited")
		}
		r.apply(job)
		ray.awaitForwarded("edited")
		ray.report("edited", `{"jobDeploymentStatus": "Running"}`)
		r.equal("writes before any change", writes(), "[create]")

		for _, suspend := range []string{"true", "false"} {
			ray.change("edited", "/spec/suspend", suspend)
			ray.await(ray.copyOf, "edited", "spec.suspend", suspend)
		}
		ray.change("edited", "/spec/rayClusterSpec/workerGroupSpecs/0/replicas", "3")
		ray.await(ray.copyOf, "edited", "spec", `"activeDeadlineSeconds":600.*"replicas":3.*"priorityClassName":"remote-class"`)
		ray.report("edited", `{"jobDeploymentStatus": "Running", "message": "scaled"}`)
		r.equal("writes after three changes", writes(), "[create update update update]")
		source, err := ray.source("edited")
		r.must(err)
		r.equal("the default on the host", ray.field(source, "spec.activeDeadlineSeconds"), "null")
	})

	r.run("a name that another namespace holds on the remote is waited for", func(r *rig) {
		first, second := routingKind{r, sandbox.RayJob}, routingKind{routingIn(r, sandbox.Namespace(r, r.host)), sandbox.RayJob}
		job := routingRayJob("same", "", routingSelected, "")
		first.apply(job)
		held := first.awaitForwarded("same")
		second.apply(job)
		second.awaitEvent("same", "NameTaken", `"same"`)
		first.report("same", `{"jobDeploymentStatus": "Running"}`)
		second.awaitStatus("same", `"reason":"NameTaken"`)
		second.await(second.source, "same", "status.jobDeploymentStatus", "null")
		r.equal("the first copy", first.awaitForwarded("same").GetUID(), held.GetUID())

		first.remove("same")
		second.awaitForwarded("same")
		second.report("same", `{"jobDeploymentStatus": "Initializing"}`)
	})
}

func remoteDefaults(object []byte) (any, error) {
	var job struct{ Spec map[string]any }
	if err := json.Unmarshal(object, &job); err != nil {
		return nil, err
	}
	job.Spec["activeDeadlineSeconds"] = 600
	group := job.Spec["rayClusterSpec"].(map[string]any)["workerGroupSpecs"].([]any)[0].(map[string]any)
	return job.Spec, unstructured.SetNestedField(group, "remote-class", "template", "spec", "priorityClassName")
}
