package e2e

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// It has the machine to itself, because Ray's processes give up on each other when they are starved of CPU.
func TestRealRay(t *testing.T) {
	box.NeedNodes(t)
	t.Run("jobs run under KubeRay on east", testRayJobsRunUnderKubeRayOnEast)
	t.Run("a host that also runs KubeRay", testAHostThatAlsoRunsKubeRay)
}

func testRayJobsRunUnderKubeRayOnEast(t *testing.T) {
	t.Parallel()
	host, east := box.Cluster(t, "host"), box.Cluster(t, "east")
	host.InstallCRDs(t, sandbox.RayJob)
	east.NeedKubeRay(t)
	r := newKindsRig(t, host, east, "ray", "").withQuota()
	r.showRayHeadsOnFailure()
	const outcome = "{.jobDeploymentStatus} {.jobStatus}"

	r.run("a job completes, with its logs and dashboard reached through shadows", func(r kindsRig) {
		const entrypoint = `python -c "import os, ray, time; print(ray.get(ray.remote(lambda: 6 * 7).remote()), flush=True); ` +
			`[time.sleep(0.2) for _ in iter(lambda: os.path.exists('/tmp/go'), True)]; print('released')"`
		job := r.submit(sandbox.RayJob.Resource, sandbox.RayJobManifest("good", entrypoint, r.selector))
		r.awaitStatus(job, "{.jobDeploymentStatus}", "Running")
		cluster := "ray.io/cluster=" + r.kubectl("get", "rayjob", "good", "-o", "jsonpath={.status.rayClusterName}")
		head := r.awaitShadows(job, cluster, 1, corev1.PodRunning)[0]
		r.stream("logs", "--follow", head)(".*Ray runtime started.*")

		r.awaitShadows(job, "job-name=good", 1, corev1.PodRunning)
		expect := r.stream("logs", "--follow", "--selector=job-name=good", "--tail=-1")
		expect("42")
		if jobs := r.rayDashboard(head, "/api/jobs/"); !strings.Contains(jobs, `"RUNNING"`) {
			r.Errorf("the dashboard lists no running job: %s", jobs)
		}
		r.openGate(head)
		expect("released")
		r.awaitMirror(job, outcome, "Complete SUCCEEDED")
		r.deleteAndAwaitCascade(job, cluster, "job-name=good")
	})

	r.run("a job fails, with its error in a shadow's logs", func(r kindsRig) {
		manifest := sandbox.RayJobManifest("bad", `python -c "1 / 0"`, r.selector) + "  submitterConfig: {backoffLimit: 0}\n"
		job := r.submit(sandbox.RayJob.Resource, manifest)
		r.awaitMirror(job, outcome, "Failed FAILED")
		r.stream("logs", "--selector=job-name=bad", "--tail=-1")("ZeroDivisionError: .*")
		r.deleteAndAwaitCascade(job, "job-name=bad")
	})
}

func (r *rig) showRayHeadsOnFailure() {
	r.Cleanup(func() {
		if !r.Failed() {
			return
		}
		for _, args := range [][]string{{"get", "pods,endpointslices", "-o", "wide"}, {"logs", "-l", "ray.io/node-type=head", "--previous", "--tail=40"}} {
			out, _ := r.remote.KubectlCommand(context.Background(), append(args, "--namespace", r.remoteNamespace)...).CombinedOutput()
			r.Logf("%s", out)
		}
	})
}

func (r kindsRig) rayDashboard(head, path string) string {
	r.Helper()
	address := r.stream("port-forward", "--address=127.0.0.1", head, ":8265")(`Forwarding from (\S+) -> 8265`)[1]
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+address+path, nil)
	r.must(err)
	response, err := (&http.Client{Timeout: sandbox.Patience}).Do(request)
	r.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r.must(err)
	return string(body)
}
