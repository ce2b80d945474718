package e2e

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/test/sandbox"
	"github.com/farnode/farnode/test/standin"
)

// A statusReading is a JSONPath template over the fields that Flyte reads, and a pattern for its result.
type statusReading struct{ template, want string }

// An unsentKind says how a kind shows that it waits for the Secret "absent", and that its hostPath is refused.
type unsentKind struct {
	resource        schema.GroupVersionResource
	manifest        func(name, pod string) string
	waiting, failed statusReading
}

func unsentTraining(k trainingKind) unsentKind {
	const template = "{.conditions[*].type} {.conditions[*].status} {.startTime} {.conditions[*].message}"
	return unsentKind{
		k.Resource, func(name, pod string) string { return k.manifest(name, pod, pod) },
		statusReading{template, `Created True \S+Z .*absent.*`}, statusReading{template, `Failed True \S+Z .*hostPath.*`},
	}
}

func unsentKinds() map[string]unsentKind {
	const sparkState = "{.applicationState.state}|{.applicationState.errorMessage}"
	return map[string]unsentKind{
		"pytorch": unsentTraining(pytorchKind), "tensorflow": unsentTraining(tensorflowKind), "mpi": unsentTraining(mpiKind),
		"ray": {
			sandbox.RayJob.Resource, func(name, pod string) string {
				return fmt.Sprintf("apiVersion: ray.io/v1\nkind: RayJob\nmetadata: {name: %s}\n"+
					"spec: {entrypoint: ls, rayClusterSpec: {headGroupSpec: {template: {spec: %s}}}}", name, pod)
			},
			statusReading{"{.jobDeploymentStatus}|{.message}", `\|.*absent.*`},
			statusReading{"{.jobDeploymentStatus}|{.message}", `Failed\|.*hostPath.*`},
		},
		"spark": {
			sandbox.SparkApplication.Resource, func(name, pod string) string {
				return sparkManifest(name, "executor: {}, driver: {template: {spec: "+pod+"}}")
			},
			statusReading{sparkState, `\|.*absent.*`}, statusReading{sparkState, `FAILED\|.*hostPath.*`},
		},
		"dask": {
			standin.DaskJobs, func(name, pod string) string { return daskJobManifest(name, pod, pod) },
			statusReading{"{@}", `{"jobStatus":""}`}, statusReading{"{.jobStatus} {.endTime}", `Failed \S+Z`},
		},
	}
}

func (r kindsRig) checkUnsentStatuses(kind unsentKind) {
	r.Helper()
	pod := func(volume string) string {
		return fmt.Sprintf("{nodeSelector: {%s}, containers: [{name: main, image: none, %s}], volumes: [{name: v, %s}]}",
			r.selector, mountOfV, volume)
	}
	waiting := r.submit(kind.resource, kind.manifest("waits", pod("secret: {secretName: absent}")))
	refused := r.submit(kind.resource, kind.manifest("refused", pod("hostPath: {path: /data}")))
	r.awaitStatus(waiting, kind.waiting.template, kind.waiting.want)
	r.awaitStatus(refused, kind.failed.template, kind.failed.want)
	r.checkNoCopy(waiting)
	r.checkNoCopy(refused)
}

func (r kindsRig) checkNoCopy(job kindsJob) {
	r.Helper()
	if _, err := r.onRemote(job); !apierrors.IsNotFound(err) {
		r.Errorf("looking for a copy of %s: got %v, want that there is none", job.GetName(), err)
	}
}

func installEveryKind(t *testing.T, clusters ...*sandbox.Cluster) {
	t.Helper()
	for _, c := range clusters {
		c.InstallCRDs(t, sandbox.RayJob, sandbox.SparkApplication, sandbox.PyTorchJob, sandbox.TFJob, sandbox.MPIJob)
		standin.InstallDaskCRDs(t, c)
	}
}

func TestEveryKindsCRDAcceptsItsWaitingAndFailedStatus(t *testing.T) {
	parallel(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	installEveryKind(t, host, west)
	r := newSoleTenantRig(t, host, west, "ray,spark,dask,pytorch,tensorflow,mpi", "")
	for plugin, kind := range unsentKinds() {
		r.run(plugin, func(r kindsRig) { r.checkUnsentStatuses(kind) })
	}
	r.run("a RayJob for a cluster that exists already is refused", func(r kindsRig) {
		job := r.submit(sandbox.RayJob.Resource, fmt.Sprintf("apiVersion: ray.io/v1\nkind: RayJob\n"+
			"metadata: {name: guest, labels: {%s}}\nspec: {entrypoint: ls, clusterSelector: {ray.io/cluster: theirs}}", r.selector))
		r.awaitStatus(job, "{.jobDeploymentStatus} {.message}", "Failed .*spec.clusterSelector.*")
		r.checkNoCopy(job)
	})
}

func TestAJobsObservedGenerationIsTheHosts(t *testing.T) {
	parallel(t)
	// No operator for Ray runs on west.
	west := box.Cluster(t, "west")
	west.InstallCRDs(t, sandbox.RayJob)
	box.Cluster(t, "host").InstallCRDs(t, sandbox.RayJob)
	r := newRig(t, setup{remote: west, plugins: "ray"})
	ray := routingKind{r, sandbox.RayJob}
	observe := func(generation int, message string, want int) {
		t.Helper()
		west.Kubectl(t, "patch", "rayjob/job", "-n", r.remoteNamespace, "--subresource=status", "--type=merge",
			fmt.Sprintf(`--patch={"status": {"observedGeneration": %d, "message": %q}}`, generation, message))
		ray.awaitStatus("job", fmt.Sprintf(`"message":%q,"observedGeneration":%d\b`, message, want))
	}
	r.apply(routingRayJob("job", routingSelected, "", ""))
	ray.awaitForwarded("job")
	west.Kubectl(t, "patch", "rayjob/job", "-n", r.remoteNamespace, "--type=merge", `--patch={"spec": {"activeDeadlineSeconds": 600}}`)
	observe(2, "the remote's own change", 1)

	ray.change("job", "/spec/suspend", "true")
	ray.await(ray.copyOf, "job", "metadata.generation", "^3$")
	observe(2, "behind", 1)
	observe(3, "current", 2)
}
