package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// checkpointing is a script that goes on after SIGTERM until /tmp/go exists, and then leaves a message and exits 75.
const checkpointing = "trap 'until [ -e /tmp/go ]; do sleep 0.2; done; printf saved >/dev/termination-log; exit 75' TERM; " +
	"echo up; sleep 86400 & wait"

func (r *rig) awaitStopping(name string) {
	r.Helper()
	pod := r.awaitPod(name, func(p *corev1.Pod) bool { return !isPodReady(p) })
	r.equal("while the copy stops", []any{pod.Status.Phase, podCondition(pod, corev1.PodReady).Reason}, "[Running CopyStopping]")
}

func TestAWorkloadEndsOnlyWhenItsCopyHasStopped(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{})

	r.run("an evicted task saves a checkpoint before its replacement starts", func(r *rig) {
		r.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: task}, spec: {backoffLimit: 0, podReplacementPolicy: Failed,
  podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [75]}}]}, template: {spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, restartPolicy: Never, terminationGracePeriodSeconds: 3000,
  containers: [` + parityContainer("main", checkpointing, "") + `]}}}}`)
		first := r.awaitCopies("job-name=task", 1)[0].Name
		parityAwaitOutput(r, first, "up")
		r.awaitPod(first, isPodReady)
		r.must(r.remote.Client.CoreV1().Pods(r.remoteNamespace).EvictV1(r.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: first}}))
		r.awaitStopping(first)
		r.equal("copies while it saves", r.creations("task"), 1)

		r.remote.TryKubectl(r, "", "exec", "-n", r.remoteNamespace, first, "--", "touch", "/tmp/go")
		pod := r.awaitPhase(first, corev1.PodFailed)
		end := pod.Status.ContainerStatuses[0].State.Terminated
		r.equal("the end", []any{end.ExitCode, end.Message, pod.Status.Reason, podCondition(pod, corev1.DisruptionTarget).Reason},
			"[75 saved NodeShutdown EvictionByEvictionAPI]")
		parityAwait(r, "copies of the task", "2", func() (any, error) { return r.creations("task"), nil })
	})
	r.run("a pod that is deleted by force loses its grace, even if it had been given one", func(r *rig) {
		for _, name := range []string{"forced", "forced-later"} {
			r.create(name, checkpointing, func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(3000)) })
			parityAwaitOutput(r, name, "up")
		}
		r.kubectl("delete", "pod/forced-later", "--wait=false")
		parityAwaitCopy(r, "forced-later", "true", func(p *corev1.Pod) any { return p.DeletionTimestamp != nil })
		r.kubectl("delete", "pod/forced", "pod/forced-later", "--force")
		awaitGone(r, r.remotePod, "forced")
		awaitGone(r, r.remotePod, "forced-later")
	})
	r.run("a job is lost only when its pods have gone", func(r *rig) {
		r.createJob("job")
		r.playJob("job", "Running")
		r.awaitJob("job", "Running")
		copied := routingKind{r, sandbox.TFJob}.awaitForwarded("job")
		r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: Pod, metadata: {name: job-worker, finalizers: [example.com/stopping],
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: job, uid: `+string(copied.GetUID())+`, controller: true,
  blockOwnerDeletion: true}]}, spec: {schedulerName: nobody, containers: [{name: main, image: none}]}}`)
		// The garbage collector has the pod once it has deleted a later one, whose owner does not exist.
		r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: Pod, metadata: {name: marker,
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: none, uid: none}]}, spec: {schedulerName: nobody, containers: [{name: main, image: none}]}}`)
		awaitGone(r, r.remotePod, "marker")
		r.remoteKubectl("delete", "tfjob/job", "--wait=false")
		parityAwaitCopy(r, "job-worker", "true", func(p *corev1.Pod) any { return p.DeletionTimestamp != nil })
		r.equal("while its pod stops", r.jobState("job"), "Running")
		r.remoteKubectl("patch", "pod/job-worker", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
		r.awaitJob("job", "Failed/Lost")
		awaitGone(r, r.remoteJob, "job")
	})
}

func TestAKubeletThatIsSilentOrRestartsChangesNoOutcome(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{remote: box.PrivateCluster(t, "restarts")})
	r.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, template: {
  metadata: {labels: {app: db}}, spec: {nodeSelector: {farnode.dev/cluster: $NODE}, terminationGracePeriodSeconds: 1,
  containers: [` + parityContainer("main", parityServe, "") + `]}}}}`)
	r.create("done", "echo up; until [ -e /tmp/go ]; do sleep 0.2; done")
	r.create("cut-short", parityServe)
	for _, name := range []string{"db-0", "done", "cut-short"} {
		parityAwaitOutput(r, name, "up")
		r.awaitPod(name, isPodReady)
	}

	t.Log("farnode is down while one copy succeeds and is cleaned up, and another is deleted and exits 0")
	r.farnode.Kill()
	r.remote.TryKubectl(t, "", "exec", "-n", r.remoteNamespace, "done", "--", "touch", "/tmp/go")
	r.remoteKubectl("delete", "pod/cut-short", "--wait=false")
	for _, name := range []string{"done", "cut-short"} {
		parityAwaitCopy(r, name, "Succeeded", func(p *corev1.Pod) any { return p.Status.Phase })
	}
	parityAwaitCopy(r, "done", "False", func(p *corev1.Pod) any { return podCondition(p, corev1.PodReadyToStartContainers).Status })
	// Times are in whole seconds, and the restart must come in a later one than the deletion.
	awaitNextSecond := func() { time.Sleep(time.Second) }
	awaitNextSecond()
	r.remoteKubectl("delete", "pod/done", "--wait=false")
	r.remote.StopKubelet(t)
	awaitNextSecond()
	r.remote.StartKubelet(t)
	parityAwaitCopy(r, "done", "true", func(p *corev1.Pod) any { return p.Status.ObservedGeneration == p.Generation })
	r.farnode.Restart()
	done := r.awaitPod("done", func(p *corev1.Pod) bool { return p.Status.Phase != corev1.PodRunning })
	r.equal("the end of the one that succeeded", done.Status.Phase, corev1.PodSucceeded)
	r.awaitLost("cut-short")

	t.Log("the node is silent while db-0 is deleted there")
	parityAwaitCopy(r, "db-0", "true", func(p *corev1.Pod) any { return isPodReady(p) })
	r.remote.StopKubelet(t)
	r.remoteKubectl("delete", "pod/db-0", "--wait=false")
	r.awaitPod("db-0", func(p *corev1.Pod) bool { return !isPodReady(p) })
	sandbox.Consistently(t, 15*time.Second, func() error { return wantThat(r.creations("db-0") == 1, "a second db-0 has started") })
	r.remote.StartKubelet(t)
	parityAwait(r, "copies of db-0", "2", func() (any, error) { return r.creations("db-0"), nil })
}
