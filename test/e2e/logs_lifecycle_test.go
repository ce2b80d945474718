package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	asChief   = "training.kubeflow.org/job-role: master"
	neverRuns = "{schedulerName: nobody, restartPolicy: Never, containers: [{name: main, image: none}]}"
)

// playPodOf gives the copy of a TFJob a pod, and returns its shadow.
func (r *rig) playPodOf(job, name, labels, spec string) *corev1.Pod {
	r.Helper()
	jobs := routingKind{r, sandbox.TFJob}
	return jobs.awaitShadowOf(r.remote.Apply(r, r.remoteNamespace, r.expand(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s,
  labels: {%s}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: %s, uid: %s, controller: true}]}, spec: %s}`,
		name, labels, job, jobs.awaitForwarded(job).GetUID(), spec)))[0])
}

// playRunningChief gives a job a chief that has no node, and returns its shadow once that shows it running.
func (r *rig) playRunningChief(job, name string) *corev1.Pod {
	r.Helper()
	r.playPodOf(job, name, asChief, neverRuns)
	parityPatchCopy(r, name, "status: {phase: Running, containerStatuses: [{name: main, ready: true, state: {running: {}}}]}", "status")
	return r.awaitPhase(name, corev1.PodRunning)
}

func (r *rig) deleteOnRemote(pod string) {
	r.Helper()
	r.must(r.remote.Client.CoreV1().Pods(r.remoteNamespace).Delete(r.Context(), pod, metav1.DeleteOptions{}))
}

// awaitKept waits until this very shadow is kept with a phase, a reason and an exit code, such as Succeeded/CleanedUp/0.
func (r *rig) awaitKept(shadow *corev1.Pod, want string) {
	r.Helper()
	r.awaitPod(shadow.Name, func(p *corev1.Pod) bool {
		if p.UID != shadow.UID || p.Annotations["farnode.dev/kept"] == "" || p.Status.ContainerStatuses[0].State.Terminated == nil {
			return false
		}
		return fmt.Sprintf("%s/%s/%d", p.Status.Phase, p.Status.Reason, p.Status.ContainerStatuses[0].State.Terminated.ExitCode) == want
	})
}

const cleanedUp = "Succeeded/CleanedUp/0"

func TestADriversShadowStaysAsLongAsItsFinishedJob(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{})
	r.runSteps(
		step{"with its last lines, though the clean-up comes before the job's end", checkCleanedUpDriverStays},
		step{"with a failure that is its own", checkFailedDriverStays},
		step{"but not while the job goes on without it", checkReplacedDriverGoes},
		step{"though farnode misses the clean-up, until it or its job is deleted", checkDriverStaysOverARestart},
	)
}

func checkCleanedUpDriverStays(r *rig) {
	const script = `trap 'echo last words; until [ -e /tmp/go ]; do sleep 0.2; done; exit 143' TERM; touch /tmp/up; echo started; sleep 86400 & wait`
	r.createJob("done")
	r.playPodOf("done", "done-worker", "", neverRuns)
	r.playPodOf("done", "done-chief", asChief, fmt.Sprintf(`{restartPolicy: Never, terminationGracePeriodSeconds: 3600, containers: [{name: main,
  image: "$BUSYBOX", command: [sh, -c, %q], readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1, timeoutSeconds: 30}}]}`, script))
	chief := r.awaitPod("done-chief", isPodReady)
	defer kindsRig{rig: r}.forbidFailedShadows()()

	r.deleteOnRemote("done-worker")
	r.deleteOnRemote("done-chief")
	awaitGone(r, r.hostPod, "done-worker")
	r.awaitKept(chief, cleanedUp)
	r.awaitSeries(`farnode_log_read_bytes_total [1-9]\S*`)
	parityAwaitOutput(r, "done-chief", "started last words")
	// The container may end before touch is seen to.
	r.remote.TryKubectl(r, "", "exec", "--namespace", r.remoteNamespace, "done-chief", "--", "touch", "/tmp/go")
	awaitGone(r, r.remotePod, "done-chief")

	r.playJob("done", "Succeeded")
	r.awaitJob("done", "Succeeded")
	parityAwaitOutput(r, "done-chief", "started last words")
	r.awaitKept(chief, cleanedUp)
}

func checkFailedDriverStays(r *rig) {
	r.createJob("crashed")
	crashed := r.playRunningChief("crashed", "crashed-chief")
	parityPatchCopy(r, crashed.Name, "status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 3}}}]}", "status")
	r.deleteOnRemote(crashed.Name)
	r.awaitKept(crashed, "Failed//3")

	// The operator might yet replace this one, so it fails only with its job.
	r.createJob("evicted")
	evicted := r.playRunningChief("evicted", "evicted-chief")
	// The remote's disruption controller takes back a condition that is two minutes old, or has no time.
	parityPatchCopy(r, evicted.Name, fmt.Sprintf(`status: {conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler,
  lastTransitionTime: %q}]}`, time.Now().Format(time.RFC3339)), "status")
	r.deleteOnRemote(evicted.Name)
	r.awaitKept(evicted, "Succeeded/Disrupted/137")
	r.playJob("evicted", "Failed")
	r.awaitKept(evicted, "Failed/Disrupted/137")
}

func checkReplacedDriverGoes(r *rig) {
	r.createJob("retried")
	retire := func(name string) {
		r.Helper()
		shadow := r.playRunningChief("retried", name)
		r.deleteOnRemote(name)
		r.awaitKept(shadow, cleanedUp)
	}
	retire("retried-a")
	retire("retried-a")
	r.playRunningChief("retried", "retried-b")
	awaitGone(r, r.hostPod, "retried-a")

	r.kubectl("patch", "tfjob", "retried", "--type=merge", `--patch={"spec": {"runPolicy": {"suspend": true}}}`)
	r.deleteOnRemote("retried-b")
	awaitGone(r, r.hostPod, "retried-b")
}

func checkDriverStaysOverARestart(r *rig) {
	r.createJob("missed")
	missed := r.playRunningChief("missed", "missed-chief")
	r.farnode.Stop()
	r.playJob("missed", "Succeeded")
	r.deleteOnRemote(missed.Name)
	r.farnode.Restart()
	r.awaitJob("missed", "Succeeded")
	r.awaitKept(missed, cleanedUp)
	parityAwaitOutput(r, "done-chief", "started last words")

	r.kubectl("delete", "pod", missed.Name)
	// The garbage collector learns of a new CRD late, so the job itself may stay for a while.
	r.kubectl("delete", "tfjob", "done", "--cascade=foreground", "--wait=false")
	awaitGone(r, r.hostJob, "done")
	awaitGone(r, r.hostPod, "done-chief")
	awaitGone(r, r.hostPod, missed.Name)
}

func TestFinishedCopiesGiveWayInTheRemotesCountOfPods(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{})
	r.remote.Apply(t, r.remoteNamespace, "{apiVersion: v1, kind: Pod, metadata: {name: stranger}, spec: "+neverRuns+"}")
	r.playPodEnd("stranger", corev1.PodSucceeded)
	r.setRemoteQuota("count/pods: 4")
	r.awaitOffer("pods=3/4")
	r.create("early", "true", unschedulable)
	r.awaitCopy("early")
	r.playPodEnd("early", corev1.PodFailed)
	parityAwaitCopy(r, "early", "0", func(p *corev1.Pod) any { return len(p.Finalizers) })
	r.create("later", "echo the result")
	r.awaitPhase("later", corev1.PodSucceeded)
	r.awaitOnRemote("pods", "early later stranger")

	r.runSteps(
		step{"the oldest, just before the quota is full", func(r *rig) {
			r.create("running", "true", unschedulable)
			r.awaitEvent("early", "CopyDeleted", "count/pods")
			r.awaitOnRemote("pods", "later running stranger")
			r.awaitSeries("farnode_finished_copies_deleted_total 1")
		}},
		step{"more for a job that waits, with their logs kept", func(r *rig) {
			r.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: pair}, spec: {tfReplicaSpecs: {Worker: {replicas: 2, template: {spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: tensorflow, image: none}]}}}}}}`)
			routingKind{r, sandbox.TFJob}.awaitForwarded("pair")
			r.awaitOnRemote("pods", "running stranger")
			parityAwaitOutput(r, "later", "the result")
		}},
		step{"but no other pod, and work that still waits says why", func(r *rig) {
			r.create("waits", "true", unschedulable)
			r.awaitEvent("waits", "QuotaFull", "It counts ended pods too")
			r.awaitOnRemote("pods", "running stranger")
		}},
		step{"and none is lost or runs again after a restart", func(r *rig) {
			r.farnode.Stop()
			r.deleteOnRemote("stranger")
			r.farnode.Restart()
			r.awaitCopy("waits")
			for name, phase := range map[string]corev1.PodPhase{"early": corev1.PodFailed, "later": corev1.PodSucceeded} {
				r.equal("the reason of "+name, r.awaitPhase(name, phase).Status.Reason, "")
				writes := routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "pods", name)
				r.equal("the writes for "+name, slices.DeleteFunc(writes, func(verb string) bool { return verb == "patch" }), "[create delete]")
			}
		}},
	)
}
