package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAKillAfterEveryWriteLosesNothingAndRepeatsNothing(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	var hostLink *sandbox.Link
	r := playedRig(t, setup{before: linkToHost(&hostLink), flags: []string{"--tls-self-signed"}})
	revive, kills := r.killAfterEveryWrite(r.link, hostLink)
	until := func(what string, holds func() bool) {
		t.Helper()
		sandbox.Eventually(t, func() error { revive(); return wantThat(holds(), "not yet: %s", what) })
	}

	r.create("pod", "exit 7")
	until("the pod has failed", func() bool {
		pod, err := r.hostPod("pod")
		return err == nil && pod.Status.Phase == corev1.PodFailed
	})
	r.equal("exit code", r.awaitPhase("pod", corev1.PodFailed).Status.ContainerStatuses[0].State.Terminated.ExitCode, 7)
	r.createJob("job")
	until("the job has a copy", func() bool { return r.tryPlayJob("job", "Succeeded", "") == nil })
	// As a TTL would. Only the finalizer keeps the result.
	r.remote.Kubectl(t, "delete", "tfjob", "-n", r.remoteNamespace, "job", "--wait=false")
	until("the job has succeeded", func() bool { return r.jobState("job") == "Succeeded" })
	r.kubectl("delete", "pod/pod", "tfjob/job")
	until("the copies have gone", func() bool {
		_, podErr := r.remotePod("pod")
		_, jobErr := r.remoteJob("job")
		return podErr != nil && jobErr != nil
	})
	r.equal("copies made", []int{r.creations("pod"), r.creations("job")}, "[1 1]")
	if kills.Load() < 10 {
		t.Errorf("farnode was killed only %d times", kills.Load())
	}
}

func TestWhatHappensWhileFarnodeIsDownIsReportedAsItWas(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{})
	const gated = "until [ -e /tmp/go ]; do sleep 0.2; done; exit "
	for name, script := range map[string]string{
		"zero": gated + "0", "seven": gated + "7", "cut-short": untilStopped, "vanished": untilStopped, "orphan": untilStopped,
	} {
		r.create(name, script)
	}
	for _, name := range []string{"job-done", "job-vanished"} {
		r.createJob(name)
		r.playJob(name, "Running")
		r.awaitJob(name, "Running")
	}
	for _, name := range []string{"zero", "seven", "cut-short", "vanished", "orphan"} {
		pod := r.awaitPhase(name, corev1.PodRunning)
		r.equal("how long the pod outlasts farnode", *pod.Spec.Tolerations[1].TolerationSeconds, 3600)
	}

	r.farnode.Kill()
	remote := func(args ...string) {
		r.remote.Kubectl(t, append([]string{"-n", r.remoteNamespace}, args...)...)
	}
	for _, name := range []string{"zero", "seven"} {
		// The container may end before touch is seen to.
		r.remote.TryKubectl(t, "", "exec", "-n", r.remoteNamespace, name, "--", "touch", "/tmp/go")
	}
	remote("delete", "pod", "cut-short", "--wait=false")
	for name, phase := range map[string]corev1.PodPhase{
		"zero": corev1.PodSucceeded, "seven": corev1.PodFailed, "cut-short": corev1.PodSucceeded,
	} {
		sandbox.Eventually(t, func() error {
			return wantThat(r.awaitCopy(name).Status.Phase == phase, "copy %s is not %s", name, phase)
		})
	}
	r.playJob("job-done", "Succeeded")
	remote("patch", "pod/vanished", "tfjob/job-vanished", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	remote("delete", "pod/zero", "pod/seven", "pod/vanished", "tfjob/job-done", "tfjob/job-vanished", "--wait=false", "--force")
	r.kubectl("delete", "pod", "orphan", "--force")

	ends := func() {
		r.awaitPhase("zero", corev1.PodSucceeded)
		r.equal("exit code", r.awaitPhase("seven", corev1.PodFailed).Status.ContainerStatuses[0].State.Terminated.ExitCode, 7)
		r.awaitLost("cut-short")
		r.awaitLost("vanished")
		r.awaitJob("job-done", "Succeeded")
		r.awaitJob("job-vanished", "Failed/Lost")
	}
	r.farnode.Restart()
	ends()
	r.awaitCopies("", 0)
	awaitGone(r, r.remoteJob, "job-done")

	// With every copy gone, a restart must still run nothing again.
	r.farnode.Restart()
	r.create("marker", "true")
	r.awaitPhase("marker", corev1.PodSucceeded)
	ends()
	r.equal("copies made", r.creations(""), 8)
}

func TestARestartAgainstASlowRemoteWritesToNoWorkload(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	const count = 50
	// No node takes these, so the test can say that they run without the cost of running them.
	for i := range count {
		r.create(fmt.Sprint("pod-", i), "true", unschedulable)
	}
	uids := map[string]types.UID{}
	for i := range count {
		copied := r.awaitCopy(fmt.Sprint("pod-", i))
		_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).Patch(t.Context(), copied.Name, types.MergePatchType,
			[]byte(`{"status":{"phase":"Running"}}`), metav1.PatchOptions{}, "status")
		r.must(err)
		uids[copied.Name] = copied.UID
	}
	for name := range uids {
		r.awaitPhase(name, corev1.PodRunning)
	}

	r.farnode.Kill()
	restarted := time.Now()
	r.link.Delay(2 * time.Second)
	r.farnode.Restart()
	r.create("marker", "true", unschedulable)
	r.awaitCopy("marker")
	for name, uid := range uids {
		r.equal("the UID of "+name, r.awaitCopy(name).UID, uid)
	}
	for _, e := range append(r.host.Audit(t, sandbox.By(r.hostUser)), r.remote.Audit(t, sandbox.By(r.remoteUser))...) {
		if e.Time.After(restarted) && e.IsWrite() && e.Object.Resource == "pods" && e.Object.Name != "marker" {
			t.Errorf("after the restart: %s", e)
		}
	}
}

func TestAnErasedRecordIsRestoredAndAClonedOneIsVoid(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.createJob("job")
	r.playJob("job", "Running")
	r.awaitJob("job", "Running")
	record := func() string {
		return r.kubectl("get", "tfjob/job", "-o", `jsonpath={.metadata.annotations.farnode\.dev/record}`)
	}
	want := record()
	for _, down := range []bool{false, true} {
		if down {
			r.farnode.Kill()
		}
		r.kubectl("annotate", "tfjob/job", "farnode.dev/record-")
		if down {
			r.farnode.Restart()
		}
		sandbox.Eventually(t, func() error { return wantThat(record() == want, "the record is %q, want %q", record(), want) })
	}
	r.equal("copies made", r.creations("job"), 1)

	clone, err := r.hostJob("job")
	r.must(err)
	clone.SetName("clone")
	clone.SetResourceVersion("")
	_, err = r.host.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.namespace).Create(t.Context(), clone, metav1.CreateOptions{})
	r.must(err)
	r.playJob("clone", "Succeeded")
	r.awaitJob("clone", "Succeeded")
	r.awaitJob("job", "Running")
}

func TestWithoutTheFinalizerACopyThatMayHaveRunCountsAsLost(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{config: "remote: {finalizer: false}\nonLost: Delete\n"})
	r.createJob("plain")
	r.playJob("plain", "Succeeded")
	r.awaitJob("plain", "Succeeded")

	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "create" && e.Object.Resource == "tfjobs" && e.Forward() == http.StatusCreated {
			r.farnode.Kill()
		}
	})
	r.createJob("unseen")
	r.farnode.Wait()
	r.remote.Kubectl(t, "delete", "tfjob", "-n", r.remoteNamespace, "unseen", "--timeout=1m")
	r.farnode.Restart()
	awaitGone(r, r.hostJob, "unseen")
	r.awaitEvent("unseen", "Lost", "is gone")
	r.equal("copies made", r.creations("unseen"), 1)
}
