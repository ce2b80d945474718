//go:build slow

package e2e

import (
	"net/http"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const playedStart = `status: {phase: Running, startTime: "2026-01-01T00:00:00Z"}`

func (r *rig) revisionOf(c *sandbox.Cluster) int {
	r.Helper()
	list, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).List(r.Context(), metav1.ListOptions{})
	r.must(err)
	revision, err := strconv.Atoi(list.ResourceVersion)
	r.must(err)
	return revision
}

// advanceRevision writes to a cluster until it is past a revision.
func (r *rig) advanceRevision(c *sandbox.Cluster, past int) {
	r.Helper()
	for range past - r.revisionOf(c) + 1 {
		filler := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "filler-"}}
		_, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(r.Context(), filler, metav1.CreateOptions{})
		r.must(err)
	}
}

func (r *rig) startPlayedPod(name string) {
	r.Helper()
	parityPod{spec: parityIdle}.create(r, name)
	r.playPodStart(name)
}

func (r *rig) playPodStart(name string) {
	r.Helper()
	r.awaitCopy(name)
	parityPatchCopy(r, name, playedStart, "status")
	r.awaitPhase(name, corev1.PodRunning)
}

func TestARestoreOfTheRemoteIsNoticedAndMended(t *testing.T) {
	parallel(t)
	// Each is what happens between the restore and the first request that farnode gets through.
	for name, meanwhile := range map[string]func(r *rig, lastRevision int){
		"with its revision set back": func(r *rig, last int) {
			r.equal("the revision has gone back", r.revisionOf(r.remote) < last, true)
		},
		"with a revision that has caught up": func(r *rig, last int) { r.advanceRevision(r.remote, last) },
		// An API server that starts at a later revision than any that it gave out is what etcd's bump brings about.
		"with a bumped revision, and a new farnode": func(r *rig, last int) {
			r.farnode.Kill()
			r.advanceRevision(r.remote, last)
			r.remote.Restore(r, r.remote.Snapshot(r))
			r.farnode.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer parallelPart(t)()
			remote := box.ControlPlane(t, "restored")
			remote.InstallCRDs(t, sandbox.TFJob)
			box.Cluster(t, "host").InstallCRDs(t, sandbox.TFJob)
			pool := sandbox.UniqueName(t)
			r := newRig(t, setup{remote: remote, plugins: "tensorflow", flags: []string{"--pool", pool}})
			snapshot := r.snapshotWithWork(pool)
			r.changeAllAfterSnapshot()
			last := r.revisionOf(remote)
			// The link would answer 502 meanwhile, where a stopped API server refuses the connection.
			r.link.Refuse()
			remote.Restore(t, snapshot)
			meanwhile(r, last)
			r.link.Mend()
			r.checkRestoreIsMended()
		})
	}
}

func (r *rig) snapshotWithWork(pool string) sandbox.Snapshot {
	for _, name := range []string{"deleted", "ended"} {
		r.startPlayedPod(name)
		r.startPlayedJob(name)
	}
	r.startPlayedJob("suspended")
	r.startPlayedPod("untouched")
	r.copySecret("rotated")
	r.copyService("dropped")
	parityPod{spec: parityIdle}.create(r, "handed", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"farnode.dev/pool": pool} })
	r.awaitCopy("handed")

	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "patch" && e.Object.Name == "gated" {
			e.Answer(http.StatusInternalServerError)
		}
	})
	defer r.link.Hook(nil)
	parityPod{spec: parityIdle}.create(r, "gated")
	sandbox.Eventually(r, func() error {
		_, err := r.remotePod("gated")
		return err
	})
	return r.remote.Snapshot(r)
}

func (r *rig) changeAllAfterSnapshot() {
	// A control plane that starts makes some writes of its own.
	r.advanceRevision(r.remote, r.revisionOf(r.remote)+300)
	r.playPodStart("gated")
	r.startPlayedPod("erased")
	r.startPlayedJob("erased")
	r.playPodEnd("ended", corev1.PodSucceeded)
	r.playJob("ended", "Succeeded")
	routingKind{r, sandbox.TFJob}.change("suspended", "/spec/runPolicy", `{"suspend": true}`)
	r.apply(secretManifest("rotated", "", "word: new"))
	r.kubectl("delete", "pod/deleted", "tfjob/deleted", "service/dropped", "--wait=false")
	r.kubectl("cordon", r.node)

	r.awaitPhase("ended", corev1.PodSucceeded)
	r.awaitJob("ended", "Succeeded")
	r.awaitCopySuspended("suspended")
	awaitCopiedSecret(r, "rotated", "Opaque word=new")
	awaitGone(r, r.hostPod, "deleted")
	awaitGone(r, r.remoteJob, "deleted")
	awaitGone(r, remoteService(r), "dropped")
	awaitGone(r, r.remotePod, "handed")
	r.awaitEvent("handed", "HandedBack", "")
}

func (r *rig) checkRestoreIsMended() {
	r.runNow("an erased pod is lost, and not made again", func(r *rig) {
		r.equal("reason", r.awaitPhase("erased", corev1.PodFailed).Status.Reason, "NodeShutdown")
		r.awaitJob("erased", "Failed/Lost")
		r.equal("copies made of the pod and the job", r.creations("erased"), 2)
	})
	r.runNow("a copy that was deleted goes again", func(r *rig) {
		awaitGone(r, r.remotePod, "deleted")
		awaitGone(r, r.remoteJob, "deleted")
		awaitGone(r, remoteService(r), "dropped")
	})
	r.runNow("so does one that was handed back", func(r *rig) { awaitGone(r, r.remotePod, "handed") })
	r.runNow("a Secret has the host's value", func(r *rig) { awaitCopiedSecret(r, "rotated", "Opaque word=new") })
	r.runNow("a suspend is sent again", func(r *rig) { r.awaitCopySuspended("suspended") })
	r.runNow("a copy whose end was undone is stopped, and the result stays", func(r *rig) {
		awaitGone(r, r.remoteJob, "ended")
		awaitGone(r, r.remotePod, "ended")
		r.equal("the job", r.jobState("ended"), "Succeeded")
		r.awaitPhase("ended", corev1.PodSucceeded)
	})
	r.runNow("a copy that is gated again does not start a second time", func(r *rig) {
		sandbox.Eventually(r, func() error {
			copied, err := r.remotePod("gated")
			if err == nil && len(copied.Spec.SchedulingGates) == 0 {
				r.Fatal("its gate was lifted again")
			}
			return wantThat(apierrors.IsNotFound(err), "the copy is still there: %v", err)
		})
		r.equal("reason", r.awaitPhase("gated", corev1.PodFailed).Status.Reason, "NodeShutdown")
		r.awaitEvent("gated", "RolledBack", "does not run twice")
	})
	r.runNow("work that the restore did not touch goes on", func(r *rig) {
		r.playPodEnd("untouched", corev1.PodSucceeded)
		r.awaitPhase("untouched", corev1.PodSucceeded)
	})
}

func TestARestoreOfTheHostStartsNothingTwice(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{host: box.ControlPlane(t, "restored-host")})
	r.startPlayedPod("ends")
	r.copySecret("rotated")
	parityPod{spec: parityIdle + "schedulingGates: [{name: example.com/later}]"}.create(r, "early")
	admit := func(r *rig) { parityPatch(r, "early", "spec: {schedulingGates: null}") }
	snapshot := r.host.Snapshot(t)

	r.advanceRevision(r.host, r.revisionOf(r.host)+300)
	admit(r)
	r.playPodStart("early")
	r.startPlayedPod("erased")
	r.playPodEnd("ends", corev1.PodSucceeded)
	r.awaitPhase("ends", corev1.PodSucceeded)
	r.apply(secretManifest("rotated", "", "word: new"))
	awaitCopiedSecret(r, "rotated", "Opaque word=new")
	r.host.Restore(t, snapshot)

	r.runNow("the copy of an erased pod goes", func(r *rig) { awaitGone(r, r.remotePod, "erased") })
	r.runNow("an erased result comes back", func(r *rig) { r.awaitPhase("ends", corev1.PodSucceeded) })
	r.runNow("a Secret has the host's value", func(r *rig) { awaitCopiedSecret(r, "rotated", "Opaque word=right") })
	r.runNow("a pod from before its start adopts its copy", func(r *rig) {
		admit(r)
		r.awaitPhase("early", corev1.PodRunning)
		r.equal("copies made", r.creations("early"), 1)
	})
}
