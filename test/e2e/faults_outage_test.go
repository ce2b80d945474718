package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// outages break a link, by the reason that the node must then give.
var outages = map[string]func(*sandbox.Link){
	"Timeout":           (*sandbox.Link).Cut,
	"ConnectionRefused": (*sandbox.Link).Refuse,
	"ServerError":       func(l *sandbox.Link) { l.Answer(http.StatusInternalServerError); l.Reset() },
	"Throttled":         func(l *sandbox.Link) { l.Answer(http.StatusTooManyRequests); l.Reset() },
	"Unauthorized":      func(l *sandbox.Link) { l.Answer(http.StatusUnauthorized); l.Reset() },
}

func TestAnOutageOfTheRemoteIsShownAndLosesNothing(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	for reason, breakLink := range outages {
		t.Run(reason, func(t *testing.T) {
			defer parallelPart(t)()
			r := playedRig(t, setup{})
			r.create("running", untilStopped)
			r.createJob("ends")
			r.createJob("deleted")
			for _, name := range []string{"ends", "deleted"} {
				r.playJob(name, "Running")
				r.awaitJob(name, "Running")
			}
			r.awaitPhase("running", corev1.PodRunning)

			broken := time.Now()
			breakLink(r.link)
			r.equal("reason", r.awaitCondition("RemoteReachable", corev1.ConditionFalse).Reason, reason)
			noticed := time.Since(broken)
			r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule", "farnode.dev/remote-unreachable:NoSchedule")
			r.awaitCondition(corev1.NodeReady, corev1.ConditionTrue)
			r.playJob("ends", "Succeeded")
			r.kubectl("delete", "tfjob/deleted")
			r.createJob("new")
			r.awaitJob("new", "Created/RemoteUnreachable")
			if reason == "Unauthorized" {
				r.awaitEvent("running", "RemoteUnreachable", "no status is current")
			}
			if reason == "ServerError" {
				sandbox.Consistently(t, 20*time.Second-time.Since(broken), func() error {
					pod, err := r.hostPod("running")
					return wantThat(err == nil && pod.Status.Phase == corev1.PodRunning, "the pod is no longer Running")
				})
			}

			mended := time.Now()
			r.link.Mend()
			r.awaitJob("ends", "Succeeded")
			awaitGone(r, r.remoteJob, "deleted")
			r.playJob("new", "Running")
			r.awaitJob("new", "Running")
			r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule")
			t.Logf("noticed after %.1f s, converged %.1f s after the mend", noticed.Seconds(), time.Since(mended).Seconds())
			r.equal("the running pod is ready", isPodReady(r.awaitPhase("running", corev1.PodRunning)), true)
			r.equal("copies made", r.creations(""), 4)
		})
	}
}

func TestASilentOrExpiredWatchIsReplaced(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.createJob("job")
	r.playJob("job", "Running")
	r.awaitJob("job", "Running")

	watches := func(act func(*sandbox.Exchange)) {
		r.link.Hook(func(e *sandbox.Exchange) {
			if e.Verb == "watch" && e.Object.Resource == "tfjobs" {
				act(e)
			}
		})
		r.link.Reset()
	}
	watches(func(e *sandbox.Exchange) { e.Answer(http.StatusGone) })
	r.playJob("job", "Restarting")
	r.awaitJob("job", "Restarting")

	silenced := time.Now()
	watches(func(e *sandbox.Exchange) { <-e.Request.Context().Done(); e.Drop() })
	r.equal("reason", r.awaitCondition("RemoteReachable", corev1.ConditionFalse).Reason, "SilentWatch")
	t.Logf("noticed after %.1f s", time.Since(silenced).Seconds())
	r.playJob("job", "Succeeded")
	r.link.Hook(nil)
	r.awaitJob("job", "Succeeded")
	r.awaitCondition("RemoteReachable", corev1.ConditionTrue)
}

func TestASilentWatchOnTheHostIsReplaced(t *testing.T) {
	parallel(t)
	var hostLink *sandbox.Link
	silenced := make(chan struct{})
	var once sync.Once
	r := playedRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		linkToHost(&hostLink)(r, options)
		hostLink.Hook(func(e *sandbox.Exchange) {
			if e.Verb == "watch" && e.Object.Resource == "tfjobs" {
				once.Do(func() { close(silenced); <-e.Request.Context().Done(); e.Drop() })
			}
		})
	}})
	r.awaitSignal(silenced, "the watch")
	r.createJob("job")
	r.runNow("the node shows it, and stays Ready", func(r *rig) {
		r.equal("reason", r.awaitCondition("HostWatchesCurrent", corev1.ConditionFalse).Reason, "SilentWatch")
		r.awaitSeries(`farnode_silent_watches_total{side="host"} [1-9]\d*`)
		r.awaitCondition(corev1.NodeReady, corev1.ConditionTrue)
		r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule")
	})
	r.playJob("job", "Running")
	r.awaitJob("job", "Running")
}

func TestAnOutageOfTheHostLosesNothing(t *testing.T) {
	parallel(t)
	for reason, breakLink := range outages {
		t.Run(reason, func(t *testing.T) {
			defer parallelPart(t)()
			var hostLink *sandbox.Link
			r := playedRig(t, setup{before: linkToHost(&hostLink)})
			for _, name := range []string{"ends", "runs"} {
				r.createJob(name)
				r.playJob(name, "Running")
				r.awaitJob(name, "Running")
			}
			breakLink(hostLink)
			sandbox.Eventually(t, func() error {
				return wantThat(strings.Contains(r.farnode.Log(), "no longer the leader"), "farnode still leads")
			})
			r.playJob("ends", "Succeeded")
			r.remote.Kubectl(t, "delete", "tfjob", "-n", r.remoteNamespace, "ends", "--wait=false")
			r.createJob("new")

			mended := time.Now()
			hostLink.Mend()
			r.awaitJob("ends", "Succeeded")
			r.playJob("new", "Running")
			r.awaitJob("new", "Running")
			t.Logf("converged %.1f s after the mend", time.Since(mended).Seconds())
			r.playJob("runs", "Succeeded")
			r.awaitJob("runs", "Succeeded")
			r.equal("copies made", r.creations(""), 3)
		})
	}
}

func TestOneRemotesRevokedTokenLeavesItsPoolWorking(t *testing.T) {
	parallel(t)
	pool := sandbox.UniqueName(t)
	revoked := newRig(t, setup{config: "pool: " + pool + "\n"})
	other := newRig(t, setup{config: "pool: " + pool + "\n", namespace: revoked.namespace})
	revoked.remote.Kubectl(t, "delete", "serviceaccount", "-n", revoked.remoteNamespace, "farnode")
	revoked.equal("reason", revoked.awaitCondition("RemoteReachable", corev1.ConditionFalse).Reason, "Unauthorized")
	for _, name := range []string{"a", "b", "c"} {
		revoked.create(name, "true", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"farnode.dev/pool": pool} })
		other.awaitCopy(name)
	}
}

func TestTheHostEvictsOnlyOnceTheOutageGraceIsOver(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	// A host evicts nothing unless most of its nodes are Ready, which the shared one cannot promise.
	const grace = 15 * time.Second
	r := newRig(t, setup{host: box.PrivateCluster(t, "evicting"), flags: []string{"--outage-grace", grace.String()}})
	r.create("impatient", untilStopped, func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists,
			Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(0))}}
	})
	r.awaitPhase("impatient", corev1.PodRunning)
	r.link.Refuse()
	began := r.awaitCondition("RemoteReachable", corev1.ConditionFalse).LastTransitionTime
	evicted := r.awaitPod("impatient", func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
	if after := podCondition(evicted, corev1.DisruptionTarget).LastTransitionTime.Sub(began.Time); after < grace {
		t.Errorf("the pod was evicted %s into the outage", after)
	}
	r.equal("reason", r.awaitCondition(corev1.NodeReady, corev1.ConditionFalse).Reason, "RemoteUnreachable")
	r.link.Mend()
	awaitGone(r, r.hostPod, "impatient")
	r.awaitCondition(corev1.NodeReady, corev1.ConditionTrue)
}

func TestAJobDeletedWhileTheLinkIsCutGoesWithItsPodsOnceItIsMended(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.createJob("job")
	job := routingKind{r, sandbox.TFJob}.awaitForwarded("job")
	r.remote.Apply(t, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: worker,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: job, uid: %s, controller: true}]},
  spec: {schedulerName: nobody, containers: [{name: main, image: none}]}}`, job.GetUID()))
	r.awaitPhase("worker", corev1.PodPending)

	r.link.Refuse()
	r.kubectl("delete", "tfjob/job")
	r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
	r.awaitCopy("worker")
	r.link.Mend()
	awaitGone(r, r.remoteJob, "job")
	awaitGone(r, r.remotePod, "worker")
	awaitGone(r, r.hostPod, "worker")
}
