package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	// onlyKept, as --limit-bytes, has the link refuse a request for a log, so that the answer is what is kept.
	onlyKept = "987654321"

	keptIsCut     = "[farnode: this log is cut; earlier lines were not kept]\n"
	keptIsUnended = "[farnode: this may not be the whole log; the rest cannot be read from the remote]\n"

	untilGo = "until [ -e /tmp/go ]; do sleep 0.5; done; "
)

func (r *rig) refuseLogsForOnlyKept() {
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Request.URL.Query().Get("limitBytes") == onlyKept {
			e.Answer(http.StatusServiceUnavailable)
		}
	})
}

// awaitLogs waits until kubectl logs prints what passes a check.
func (r *rig) awaitLogs(check func(log string) bool, args ...string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := r.host.TryKubectl(r, "", append([]string{"logs", "--namespace", r.namespace}, args...)...)
		return wantThat(got.ExitCode == 0 && check(got.Stdout), "kubectl logs %s prints %.500q and %q", args, got.Stdout, got.Stderr)
	})
}

func (r *rig) awaitKeptLog(want string, args ...string) {
	r.Helper()
	r.awaitLogs(func(log string) bool { return log == want }, append(args, "--limit-bytes="+onlyKept)...)
}

// letCopyGo ignores the exit code, since the container may end before touch is seen to.
func (r *rig) letCopyGo(pod string) {
	r.Helper()
	r.remote.TryKubectl(r, "", "exec", "--namespace", r.remoteNamespace, pod, "--", "touch", "/tmp/go")
}

func (r *rig) logRequests(pod string) int {
	r.Helper()
	return len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == r.remoteUser.Name && e.Object.Subresource == "log" && e.Object.Name == pod
	}))
}

func keptFilesOf(dir string, pod *corev1.Pod) (count int) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.Contains(path, string(pod.UID)) {
			count++
		}
		return nil
	})
	return count
}

func TestLogsOutliveTheirCopiesWithNoConfig(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	var hostLink *sandbox.Link
	r := playedRig(t, setup{before: linkToHost(&hostLink)})
	r.refuseLogsForOnlyKept()
	r.runSteps(
		step{"the host shows", func(r *rig) {
			r.run("the last line of a pod that is evicted as it runs", checkEvictedPodKeepsItsLog)
			r.run("the log of a pod that its kubelet is about to evict", checkAnEvictionsEventStartsAFollower)
			r.run("a deleted copy's log as its kubelet did, until the pod is deleted", checkKeptLogReadsAsALiveOne)
			r.run("both runs of a container that restarted", checkBothRunsAreKept)
			r.run("a shadow's log", func(r *rig) {
				r.playOperatorPod("worker", `{restartPolicy: Never, containers: [{name: main, image: "$BUSYBOX", command: [echo, worked]}]}`)
				r.awaitKeptLog("worked\n", "worker")
			})
		}},
		step{"what is kept is served while the remote is silent", func(r *rig) {
			r.link.Cut()
			defer r.link.Mend()
			r.equal("the shadow's log", r.kubectl("logs", "worker"), "worked\n")
		}},
		step{"a new pod of the same name shows nothing of the old, though farnode has not seen it", func(r *rig) {
			sandbox.Eventually(r, func() error {
				return wantThat(hostLink.Silence(func(o sandbox.Object) bool { return o.Resource == "pods" }) > 0, "farnode watches no pods")
			})
			r.kubectl("delete", "pod", "again", "--force")
			r.createBound("again", toleratingEverything)
			got := r.host.TryKubectl(r, "", "logs", "--namespace", r.namespace, "again")
			r.equal("the new pod's log", got.Stdout, "")
			r.equal("kubectl's exit code", got.ExitCode, 1)
		}},
	)
}

func checkEvictedPodKeepsItsLog(r *rig) {
	r.create("evicted", "trap '"+untilGo+"echo last; exit 143' TERM; echo first; touch /tmp/up; sleep 86400 & wait", func(p *corev1.Pod) {
		p.Spec.TerminationGracePeriodSeconds = new(int64(600))
	})
	r.awaitPhase("evicted", corev1.PodRunning)
	r.remoteKubectl("exec", "evicted", "--", "sh", "-c", "until [ -e /tmp/up ]; do sleep 0.2; done")
	r.equal("requests for the log of a pod that just runs", r.logRequests("evicted"), 0)

	r.awaitEviction("evicted")
	r.awaitKeptLog("first\n"+keptIsUnended, "evicted")
	r.letCopyGo("evicted")
	r.awaitPhase("evicted", corev1.PodFailed)
	awaitGone(r, r.remotePod, "evicted")
	r.awaitLogs(func(log string) bool { return log == "first\nlast\n" }, "evicted")
}

func checkKeptLogReadsAsALiveOne(r *rig) {
	const script = `echo one; sleep 1; printf 'two \377\n\n'; head -c 20000 /dev/zero | tr '\0' x; echo; printf end`
	pod := r.create("done", script, func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{Name: "init", Image: sandbox.BusyboxImage, Command: []string{"echo", "prepared"}}}
	})
	r.awaitPhase("done", corev1.PodSucceeded)
	logs := func(c *sandbox.Cluster, namespace string, options corev1.PodLogOptions) string {
		options.Container = "main"
		log, err := c.Client.CoreV1().Pods(namespace).GetLogs("done", &options).Do(r.Context()).Raw()
		if err != nil {
			return "error: " + err.Error()
		}
		return string(log)
	}
	whole := "one\ntwo \xff\n\n" + strings.Repeat("x", 20000) + "\nend"
	r.awaitKeptLog(whole, "done", "--container=main")
	r.awaitKeptLog("prepared\n", "done", "--container=init")

	second, err := time.Parse(time.RFC3339Nano, strings.Fields(logs(r.remote, r.remoteNamespace, corev1.PodLogOptions{Timestamps: true}))[2])
	r.must(err)
	n, since := func(n int64) *int64 { return &n }, &metav1.Time{Time: second}
	all := []corev1.PodLogOptions{
		{}, {Follow: true}, {Timestamps: true}, {Previous: true}, {TailLines: n(0)}, {TailLines: n(1)}, {TailLines: n(2)},
		{TailLines: n(4), Timestamps: true}, {TailLines: n(99), SinceTime: since}, {SinceSeconds: n(3600)},
		{LimitBytes: n(6)}, {LimitBytes: n(40), Timestamps: true, SinceTime: since},
	}
	var live []string
	for _, options := range all {
		live = append(live, logs(r.remote, r.remoteNamespace, options))
	}
	r.remoteKubectl("delete", "pod", "done", "--timeout=2m")
	for i, options := range all {
		if got := logs(r.host, r.namespace, options); got != live[i] {
			r.Errorf("%v gives %.200q, and its kubelet gave %.200q", &options, got, live[i])
		}
	}
	r.equal("the init container's log", r.kubectl("logs", "done", "--container=init"), "prepared\n")

	r.equal("the pod has files", keptFilesOf(r.farnode.TempDir, pod) > 0, true)
	r.kubectl("delete", "pod", "done", "--wait=false")
	sandbox.Eventually(r, func() error { return wantThat(keptFilesOf(r.farnode.TempDir, pod) == 0, "its log is still on disk") })
}

func checkBothRunsAreKept(r *rig) {
	parityMounting("emptyDir: {}", "[ -e ran ] || { touch ran; echo first; exit 3; }; echo second; "+untilGo).
		create(r, "again", func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
	r.awaitPod("again", func(p *corev1.Pod) bool { return isPodReady(p) && p.Status.ContainerStatuses[0].RestartCount == 1 })
	r.awaitKeptLog("first\n", "again", "--previous")
	r.letCopyGo("again")
	r.awaitPhase("again", corev1.PodSucceeded)
	r.awaitKeptLog("second\n", "again")

	// A kubelet keeps one dead container, and for any other it gives an error as if that were the log.
	sandbox.Eventually(r, func() error {
		got := r.remote.TryKubectl(r, "", "logs", "--namespace", r.remoteNamespace, "again", "--previous")
		return wantThat(got.Stdout != "first\n", "the remote still has the previous log")
	})
	r.equal("the log that the kubelet has dropped", r.kubectl("logs", "again", "--previous"), "first\n")

	r.remoteKubectl("delete", "pod", "again", "--timeout=2m")
	r.equal("the log", r.kubectl("logs", "again"), "second\n")
	r.equal("the previous log", r.kubectl("logs", "again", "--previous"), "first\n")
}

func TestLogsOnAVolumeOutliveFarnodeAndACopyThatVanishes(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	dir := t.TempDir()
	r := newRig(t, setup{config: fmt.Sprintf("logs: {keep: {dir: %q, perContainer: 64Ki}}\n", dir)})
	r.refuseLogsForOnlyKept()
	r.create("spot", "echo before; "+untilGo+"echo meanwhile; "+untilStopped)
	// containerd 1.6 drops what it has not yet logged when a container exits.
	r.create("loud", "seq 20000; "+untilGo)
	isEndOfLoud := func(log string) bool {
		return strings.HasPrefix(log, keptIsCut) && strings.HasSuffix(log, "\n19999\n20000\n") && len(log) < 64<<10
	}
	r.runSteps(
		step{"a log is kept as it is written, and a long one is cut", func(r *rig) {
			r.awaitPhase("spot", corev1.PodRunning)
			r.awaitKeptLog("before\n"+keptIsUnended, "spot")
			r.awaitLogs(func(log string) bool { return log == "20000\n" }, "loud", "--tail=1")
			r.letCopyGo("loud")
			r.awaitPhase("loud", corev1.PodSucceeded)
			r.awaitLogs(isEndOfLoud, "loud", "--limit-bytes="+onlyKept)
			r.awaitSeries(`farnode_log_store_writable 1`, `farnode_log_store_bytes [1-9].*`, `farnode_log_store_served_total [1-9].*`)
			r.remoteKubectl("delete", "pod", "loud", "--timeout=2m")
		}},
		step{"after a kill it goes on with each line once", func(r *rig) {
			r.farnode.Kill()
			r.letCopyGo("spot")
			r.farnode.Restart()
			r.awaitKeptLog("before\nmeanwhile\n"+keptIsUnended, "spot")
			r.awaitLogs(isEndOfLoud, "loud")
		}},
		step{"it is left when the copy vanishes unseen", func(r *rig) {
			r.equal("farnode's exit code", r.farnode.Stop(), 0)
			r.remoteKubectl("patch", "pod", "spot", "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
			r.remoteKubectl("delete", "pod", "spot", "--force")
			r.farnode.Restart()
			r.awaitPhase("spot", corev1.PodFailed)
			r.awaitLogs(func(log string) bool { return strings.HasPrefix(log, "before\nmeanwhile\n[farnode: ") }, "spot")
		}},
		step{"with nowhere to write, farnode says so once and runs work", func(r *rig) {
			r.equal("farnode's exit code", r.farnode.Stop(), 0)
			r.must(os.RemoveAll(dir))
			r.must(os.WriteFile(dir, nil, 0o600))
			r.farnode.Restart()
			r.create("plain", "echo plain")
			r.awaitPhase("plain", corev1.PodSucceeded)
			r.awaitLogs(func(log string) bool { return log == "plain\n" }, "plain")
			routingIn(r, metav1.NamespaceDefault).awaitEvent(r.node, "LogsNotKept", dir+": not a directory")
			r.awaitSeries(`farnode_log_store_writable 0`)
			r.equal("lines in its log", strings.Count(r.farnode.Log(), "LogsNotKept"), 1)
		}},
	)
}
