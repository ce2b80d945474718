//go:build kinds

package e2e

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Three heads start at once, so this test has the machine to itself. The host has the CRDs of the older KubeRay, where that has the kind.
func TestWithTheRealKubeRayAClusterAServiceAndAScheduleServeTheHost(t *testing.T) {
	box.NeedNodes(t)
	host := box.Cluster(t, "host")
	host.InstallCRDs(t, sandbox.RayJob, sandbox.RayCluster, sandbox.RayService, sandbox.RayCronJob)
	host.LoadPeerImage(t)
	base := newRig(t, setup{
		remote: box.KubeRayCluster(t, "remote"), plugins: "ray,raycluster,rayservice,raycronjob", network: "inbound: true", relay: "replicas: 1",
	})
	base.showRemoteWorkOnFailure("rayclusters,rayservices,rayjobs,raycronjobs")
	client := base.startLocalPeer("client")
	base.runNow("kinds", func(base *rig) {
		r := kindsRig{base, "farnode.dev/cluster: " + base.node}
		r.run("a RayCluster runs a host pod's job, and is scaled, suspended and resumed", func(r kindsRig) { r.checkRealRayCluster(client) })
		r.run("a RayService answers a host pod", func(r kindsRig) { r.checkRealRayService(client) })
		r.run("a RayCronJob's run completes", kindsRig.checkRealRayCronJob)
	})
	base.checkOnlyCopiesWereWritten("rayclusters/shared", "rayservices/greeter", "raycronjobs/nightly", "rayjobs/")
}

// rayExample returns a file of manifests/examples, made to fit on a small machine.
func (r kindsRig) rayExample(file string, replacements ...string) string {
	const patience = `- {name: RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT, value: "240"}
${1}- {name: RAY_DASHBOARD_STARTUP_TIMEOUT_S, value: "240"}`
	manifest := strings.NewReplacer(replacements...).Replace(exampleManifest(r.T, file, r.node))
	for pattern, replacement := range map[string]string{
		`( +)image: \S+(\n +env:)?`:                    "${1}image: " + sandbox.RayServeImage + "\n${1}env:\n${1}" + patience,
		`rayStartParams: .*`:                           `rayStartParams: {num-cpus: "1", object-store-memory: "100000000", disable-usage-stats: "true"}`,
		` +resources:\n +requests: .*\n +limits: .*\n`: "",
	} {
		manifest = regexp.MustCompile(pattern).ReplaceAllString(manifest, replacement)
	}
	return manifest
}

func (r kindsRig) checkRealRayCluster(client peer) {
	const pods = "ray.io/cluster=shared"
	cluster := r.submit(sandbox.RayCluster.Resource, r.rayExample("raycluster.yaml", "replicas: 1", "replicas: 0"))
	r.awaitShadows(cluster, pods, 1, corev1.PodRunning)
	const jobs, job = "shared-dashboard:8265/api/jobs/", `{"submission_id": "answer", "entrypoint": "echo the answer is $((6 * 7))"}`
	// Ray refuses a job until its agent is up. If only the answer was lost, it says that the job exists.
	r.awaitSlowly("the submission", `.*("job_id"|already exists).*`, func() (string, error) { return r.ask(client, "post", jobs, job) })
	r.awaitSlowly("the job's output", ".*the answer is 42.*", func() (string, error) { return r.ask(client, "get", jobs+"answer/logs") })

	edit := routingKind{r.rig, sandbox.RayCluster}
	edit.change("shared", "/spec/workerGroupSpecs/0/replicas", "1")
	r.awaitHostValue("raycluster/shared", "{.status.availableWorkerReplicas}", "1")
	r.awaitShadows(cluster, pods, 2, corev1.PodRunning)
	edit.change("shared", "/spec/workerGroupSpecs/0/replicas", "0")
	r.awaitShadows(cluster, pods, 1, corev1.PodRunning)
	edit.change("shared", "/spec/suspend", "true")
	r.awaitStatus(cluster, `{.conditions[?(@.type=="RayClusterSuspended")].status}`, "True")
	r.awaitShadows(cluster, pods, 0, "")
	edit.change("shared", "/spec/suspend", "false")
	r.awaitShadows(cluster, pods, 1, corev1.PodRunning)
	r.deleteAndAwaitCascade(cluster, pods)
}

func (r kindsRig) checkRealRayService(client peer) {
	service := r.submit(sandbox.RayService.Resource, r.rayExample("rayservice.yaml"))
	r.awaitShadows(service, "app=greeter", 1, corev1.PodRunning)
	r.awaitHostValue("rayservice/greeter", `{.status.conditions[?(@.type=="Ready")].status}`, "True")
	r.awaitAnswer(client, "hello from Ray Serve", "get", "greeter")
	r.deleteAndAwaitCascade(service, "app=greeter")
}

func (r kindsRig) checkRealRayCronJob() {
	schedule := r.submit(sandbox.RayCronJob.Resource, r.rayExample("raycronjob.yaml", "0 3 * * *", "@every 30s"))
	r.awaitEvent("nightly", "NoRunYet", "")
	r.awaitHostValue("raycronjob/nightly", "{.status.lastScheduleTime}", "2.*")
	// The run that has begun goes on.
	routingKind{r.rig, sandbox.RayCronJob}.change("nightly", "/spec/suspend", "true")
	run := r.remoteKubectl("get", "rayjobs", "--output=jsonpath={.items[0].metadata.name}")
	r.awaitSlowly("the run", "Complete SUCCEEDED", func() (string, error) {
		return r.remoteKubectl("get", "rayjob/"+run, "--output=jsonpath={.status.jobDeploymentStatus} {.status.jobStatus}"), nil
	})
	head := "ray.io/cluster=" + r.remoteKubectl("get", "rayjob/"+run, "--output=jsonpath={.status.rayClusterName}")
	r.awaitShadows(schedule, head, 1, corev1.PodRunning)
	r.awaitShadows(schedule, "job-name="+run, 1, corev1.PodSucceeded)
	r.stream("logs", "--selector=job-name="+run, "--tail=-1")("42")
	r.deleteAndAwaitCascade(schedule, "app=nightly", "job-name="+run)
}
