package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// No scheduler places these copies, so each stays where the pool has put it.
func TestAPoolPutsWorkWhereItFitsBest(t *testing.T) {
	parallel(t)
	members := newPool(t,
		setup{config: "preference: 10\nhandBackAfter: 1h\ncapacity: {nvidia.com/gpu: 2}\nnodeLabels: {example.com/model: a100}"},
		setup{plugins: "tensorflow", config: "handBackAfter: 1h\ncapacity: {nvidia.com/gpu: 4}\nnodeLabels: {example.com/model: h100}\n" +
			"allow: {hostNamespaces: true}"})
	own, rented := members[0], members[1]
	submit := func(r *rig, name string, gpus int64, edits ...func(*corev1.Pod)) {
		r.Helper()
		r.create(name, "true", append([]func(*corev1.Pod){unschedulable, r.inPool, needingDevices(gpuResource, gpus)}, edits...)...)
	}
	empty := func(r *rig, pods ...string) {
		r.Helper()
		r.deletePods(pods...)
		own.as(r).awaitFreeGPUs(2)
		rented.as(r).awaitFreeGPUs(4)
	}

	own.runSteps(
		step{"the own cluster fills before the rented one", func(r *rig) {
			for i, member := range []*rig{own, own, rented} {
				name := fmt.Sprint("fill-", i)
				member.as(r).submitFor(name, func() { submit(r, name, 1) })
			}
			r.awaitEvent("fill-0", "Placed", own.node+" of pool \""+r.namespace+"\" takes it: it has a higher preference than "+rented.node)
			r.awaitEvent("fill-2", "Placed", "no other member that could run it has room")
			r.equal("the node of a pod whose copy has none", r.awaitWaiting("fill-0", "Unschedulable").Spec.NodeName, "")
			empty(r, "fill-0", "fill-1", "fill-2")
		}},
		step{"labels, size, config and affinity each overrule the preference", func(r *rig) {
			prefers := func(p *corev1.Pod) {
				model := corev1.NodeSelectorRequirement{Key: "example.com/model", Operator: corev1.NodeSelectorOpIn, Values: []string{"h100"}}
				p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
						{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{model}}},
					},
				}}
			}
			submit(r, "label", 1, alsoSelecting("example.com/model", "h100"))
			submit(r, "size", 3)
			submit(r, "config", 0, func(p *corev1.Pod) { p.Spec.HostNetwork = true })
			rented.as(r).submitFor("affinity", func() { submit(r, "affinity", 0, prefers) })
			for _, name := range []string{"label", "size", "config"} {
				rented.as(r).awaitCopy(name)
				r.equal("the own cluster's copies of "+name, own.as(r).podCreations(name), 0)
			}
			empty(r, "label", "size", "config", "affinity")
		}},
		step{"a workload that no member could run says what each lacks", func(r *rig) {
			submit(r, "nowhere", 3, alsoSelecting("example.com/model", "a100"))
			r.awaitWaiting("nowhere", "NoMember", own.node+" has too little nvidia.com/gpu", rented.node+" has no node with example.com/model=a100")

			submit(r, "refused", 0, func(p *corev1.Pod) {
				p.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
			})
			failed := r.awaitPhase("refused", corev1.PodFailed)
			r.checkHas("the refusal", failed.Status.Message, own.node+" says:", rented.node+" says:", "privileged")
			empty(r, "nowhere", "refused")
		}},
		step{"a job goes whole to a member that serves its kind, or waits whole", func(r *rig) {
			jobs, selector := routingKind{rented.as(r), sandbox.TFJob}, "farnode.dev/pool: "+r.namespace
			r.apply(gpuJob("first", selector, 3, ""))
			jobs.awaitForwarded("first")
			r.apply(gpuJob("second", selector, 3, ""))
			jobs.awaitStatus("second", `nvidia.com/gpu=3.*too little is free on `+rented.node+`.*has no plugin for tfjobs.*"NoRoom".*"startTime"`)
			jobs.checkUnsent("second")
			jobs.playJob("first", "Succeeded")
			jobs.awaitForwarded("second")
			jobs.playJob("second", "Succeeded")
			empty(r)
		}},
		step{"a cordoned member hands back what has not started, and takes nothing new", func(r *rig) {
			own.as(r).submitFor("moved", func() { submit(r, "moved", 1) })
			own.as(r).awaitCopy("moved")
			r.host.Kubectl(r, "cordon", own.node)
			rented.as(r).awaitCopy("moved")
			r.awaitEvent("moved", "HandedBack", "is cordoned")
			awaitGone(r, own.as(r).remotePod, "moved")
			submit(r, "new", 1)
			rented.as(r).awaitCopy("new")
			r.host.Kubectl(r, "uncordon", own.node)
			empty(r, "moved", "new")
		}},
		step{"a member that is dead holds nothing up", func(r *rig) {
			own.farnode.Kill()
			submit(r, "orphan", 1)
			rented.as(r).awaitCopy("orphan")
		}},
	)
}

func TestJobsAndPodsWaitInOrderForOneNodesRoom(t *testing.T) {
	parallel(t)
	class := sandbox.UniqueName(t)
	r := playedRig(t, setup{config: "handBackAfter: 2s\nmappings: {priorityClasses: [{name: " + class + "}]}", before: func(r *rig, _ *sandbox.FarnodeOptions) {
		r.host.Apply(t, "", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: "+class+"}, value: 7}")
	}})
	jobs := routingKind{r, sandbox.TFJob}
	r.setRemoteQuota("requests.nvidia.com/gpu: 4")
	r.awaitOffer("nvidia.com/gpu=4/4")
	submit := func(name string, workers int, fields string) { r.apply(gpuJob(name, routingSelected, workers, fields)) }
	awaitWaiting := func(name string) {
		t.Helper()
		jobs.awaitStatus(name, `too little nvidia.com/gpu.*"QuotaFull".*"startTime"`)
		jobs.checkUnsent(name)
	}

	// A pod that is larger than the whole quota waits, and must hold no room.
	r.create("huge", "true", unschedulable, needingDevices(gpuResource, 8))
	r.awaitWaiting("huge", "QuotaFull")

	// The first job holds its room before its operator has made a pod.
	submit("running", 3, "")
	jobs.awaitForwarded("running")
	submit("too-large", 5, "")
	submit("old", 4, "")
	submit("young", 4, "")
	for _, name := range []string{"too-large", "old", "young"} {
		awaitWaiting(name)
	}

	// Small work passes the large job only for a while.
	var small string
	passed := 0
	sandbox.Eventually(t, func() error {
		small = fmt.Sprint("small-", passed)
		r.create(small, "true", unschedulable, needingDevices(gpuResource, 1))
		pod := r.awaitPod(small, func(p *corev1.Pod) bool { return p.Status.Reason != "" || p.Annotations["farnode.dev/record"] != "" })
		if pod.Annotations["farnode.dev/record"] == "" {
			return nil
		}
		r.deletePods(small)
		parityAwait(r, "the quota's use", "^0$", func() (any, error) {
			quota, err := r.remote.Client.CoreV1().ResourceQuotas(r.remoteNamespace).Get(t.Context(), "share", metav1.GetOptions{})
			return new(quota.Status.Used["requests."+gpuResource]), err
		})
		r.awaitOffer("nvidia.com/gpu=4/4")
		passed++
		return fmt.Errorf("%d small pods have passed the large job", passed)
	})

	// The order outlives the leader.
	submit("urgent", 4, "runPolicy: {schedulingPolicy: {priorityClass: "+class+"}}")
	awaitWaiting("urgent")
	r.farnode.Restart()
	jobs.playJob("running", "Succeeded")
	for _, name := range []string{"urgent", "old", "young"} {
		jobs.awaitForwarded(name)
		r.equal("copies of the small pod before "+name, r.podCreations(small), 0)
		jobs.playJob(name, "Succeeded")
	}
	r.awaitCopy(small)

	// A job that is resumed waits like a new one.
	submit("paused", 4, "runPolicy: {suspend: true}")
	jobs.awaitForwarded("paused")
	jobs.change("paused", "/spec/runPolicy/suspend", "false")
	r.awaitEvent("paused", "QuotaFull", "it stays suspended")
	r.deletePods(small)
	jobs.await(jobs.copyOf, "paused", "spec.runPolicy.suspend", "false")
	jobs.checkUnsent("too-large")
}
