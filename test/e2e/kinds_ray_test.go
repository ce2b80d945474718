package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// A Ray head takes most of a minute of CPU to start. So this test has the machine to itself, and each
// of its two real jobs also shows one way to keep a KubeRay on the host from running it again.
func TestRealKubeRayOnBothSides(t *testing.T) {
	box.NeedNodes(t)
	host := box.ControlPlane(t, "host")
	host.InstallCRDs(t, sandbox.RayJob)
	box.Cluster(t, "east").NeedKubeRay(t)

	t.Run("with the webhook a job completes once, with its logs and dashboard reached through shadows, of which the head's stays", func(t *testing.T) {
		defer parallelPart(t)()
		r := newTwoOperatorRig(t, host, func(r *rig, options *sandbox.FarnodeOptions) {
			routingWithWebhook(r, options)
			// The head's log is then read from its start, so the test does not race with the head's end.
			options.Config += fmt.Sprintf("\nlogs: {keep: {dir: %q}}\n", t.TempDir())
		})
		host.StartKubeRay(t, r.namespace)
		routingAwaitAdmission(r.rig, host, r.namespace, sandbox.RayJob.Resource,
			routingRayJob("probe", "", routingSelected, ""), "multikueue")
		r.checkLocalJobIsLeftAlone()
		r.forRealRay().checkRayJobCompletes()
		r.checkRanOnce("good")
	})

	t.Run("with a scoped operator a job fails once, with its error in a shadow's logs", func(t *testing.T) {
		defer parallelPart(t)()
		r := newTwoOperatorRig(t, host, nil)
		local := twoOperatorRig{routingKind{routingIn(r.rig, sandbox.Namespace(t, host)), sandbox.RayJob}}
		host.StartKubeRay(t, local.namespace)
		local.checkLocalJobIsLeftAlone()
		r.forRealRay().checkRayJobFails()
		r.checkRanOnce("bad")
	})

	t.Run("without the admission policies the user is told, whoever is first", func(t *testing.T) {
		defer parallelPart(t)()
		checkUserIsToldOfHostOperator(t, host)
	})
}

const rayOutcome = "{.jobDeploymentStatus} {.jobStatus}"

func (r twoOperatorRig) forRealRay() kindsRig {
	r.Helper()
	r.showRayHeadsOnFailure()
	return kindsRig{r.rig, r.expand(routingSelected)}.withQuota()
}

func (r kindsRig) checkRayJobCompletes() {
	const entrypoint = `python -c "import os, ray, time; print(ray.get(ray.remote(lambda: 6 * 7).remote()), flush=True); ` +
		`[time.sleep(0.2) for _ in iter(lambda: os.path.exists('/tmp/go'), True)]; print('gate-open')"`
	job := r.submit(sandbox.RayJob.Resource, sandbox.RayJobManifest("good", entrypoint, r.selector)+"  shutdownAfterJobFinishes: true\n")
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
	running := r.awaitPhase(head, corev1.PodRunning)
	r.openGate(head)
	expect("gate-open")
	r.awaitMirror(job, rayOutcome, "Complete SUCCEEDED")

	awaitGone(r.rig, r.remotePod, head)
	r.awaitKept(running, cleanedUp)
	r.stream("logs", head)(".*Ray runtime started.*")
	r.deleteAndAwaitCascade(job, cluster, "job-name=good")
}

func (r kindsRig) checkRayJobFails() {
	manifest := sandbox.RayJobManifest("bad", `python -c "1 / 0"`, r.selector) + "  submitterConfig: {backoffLimit: 0}\n"
	job := r.submit(sandbox.RayJob.Resource, manifest)
	r.awaitMirror(job, rayOutcome, "Failed FAILED")
	r.stream("logs", "--selector=job-name=bad", "--tail=-1")("ZeroDivisionError: .*")
	r.deleteAndAwaitCascade(job, "job-name=bad")
}

func (r *rig) showRayHeadsOnFailure() {
	r.Cleanup(func() {
		if !r.Failed() {
			return
		}
		for _, args := range [][]string{
			{"get", "pods,endpointslices", "-o", "wide"}, {"logs", "-l", "ray.io/node-type=head", "--previous", "--tail=40"},
		} {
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
	response, err := (&http.Client{Timeout: sandbox.Timeout}).Do(request)
	r.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r.must(err)
	return string(body)
}
