package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const kueueGate = "kueue.x-k8s.io/admission"

// checkAllIsWell waits until the host's scheduler and the remote's have both spoken of a pod, and wants them in that order.
func (r *rig) checkAllIsWell(pod string) {
	r.Helper()
	r.awaitEvent(pod, "FailedScheduling", "")
	r.awaitEvent(pod, "Scheduled", "All is well")
	for _, command := range [][]string{{"describe", "pod", pod}, {"get", "events", "--field-selector=involvedObject.name=" + pod}, {"events", "--for=pod/" + pod}} {
		shown := r.kubectl(command...)
		if _, after, _ := strings.Cut(shown, "All is well"); after == "" || strings.Contains(after, "nodes are available") {
			r.Errorf("kubectl %s does not show that all is well after the FailedScheduling:\n%s", command[0], shown)
		}
	}
}

// createOnceTheHostsSchedulerHasFailed makes a pod that farnode cannot bind before that scheduler has seen it.
func (r *rig) createOnceTheHostsSchedulerHasFailed(name string, edits ...func(*corev1.Pod)) {
	r.Helper()
	r.farnode.Stop()
	r.create(name, "true", edits...)
	r.awaitEvent(name, "FailedScheduling", "")
	r.farnode.Restart()
}

func TestWhatHoldsWorkOnTheRemoteShowsOnTheHost(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, east := box.Cluster(t, "host"), box.Cluster(t, "east")
	host.InstallCRDs(t, sandbox.RayJob, sandbox.TFJob)
	east.InstallCRDs(t, sandbox.TFJob)
	east.NeedKubeRay(t)
	r := newRig(t, setup{plugins: "ray,tensorflow", config: `overlays: [{name: no-such-class, target: {plugin: ray},
  patch: {spec: {rayClusterSpec: {headGroupSpec: {template: {spec: {priorityClassName: absent}}}}}}}]`})

	r.runNow("a healthy pod's FailedScheduling is followed by word that all is well", func(r *rig) {
		r.createOnceTheHostsSchedulerHasFailed("healthy")
		r.checkAllIsWell("healthy")
	})
	r.runNow("children", checkChildrensEvents)
	r.runNow("holds", checkHolds)
}

func checkChildrensEvents(r *rig) {
	rayJob := func(r *rig, name string) metav1.Object {
		r.apply(routingRayJob(name, "", routingSelected, routingSelected))
		return routingKind{r, sandbox.RayJob}.awaitForwarded(name)
	}
	r.run("a RayJob says why its RayCluster cannot make a pod", func(r *rig) {
		rayJob(r, "headless")
		r.awaitEvent("headless", "FailedToCreateHeadPod", "RayCluster headless-")
		r.awaitEvent("headless", "FailedToCreateHeadPod", "no PriorityClass with name absent")
	})
	r.run("a grandchild's FailedCreate reaches its own job and no other", func(r *rig) {
		tenant := r.asNewTenant()
		rayJob(tenant, "deep")
		var cluster string
		sandbox.Eventually(r, func() error {
			const template = `jsonpath={range .items[?(@.metadata.ownerReferences[0].name=="deep")]}{.metadata.name} {.metadata.uid}{end}`
			cluster = r.remoteKubectl("get", "rayclusters", "-o", template)
			return wantThat(cluster != "", "KubeRay has made no cluster")
		})
		name, uid, _ := strings.Cut(cluster, " ")
		const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: %s, labels: {ray.io/originated-from-cr-name: deep}, ownerReferences: [%s]},
  spec: {template: {spec: {serviceAccountName: absent, restartPolicy: Never, containers: [{name: main, image: none}]}}}}`
		r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(job, "strangers", ""))
		r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(job, "cleanup", fmt.Sprintf("{apiVersion: ray.io/v1, kind: RayCluster, name: %s, uid: %s}", name, uid)))
		tenant.awaitEvent("deep", "FailedCreate", "Job cleanup: Error creating")
		if own, others := tenant.kubectl("get", "events"), r.kubectl("get", "events"); strings.Contains(own+others, "strangers") || strings.Contains(others, "cleanup") {
			r.Errorf("an event has gone astray:\n%s\n%s", own, others)
		}
	})
	r.run("the job shows the events of a pod that can get no shadow", func(r *rig) {
		r.apply(routingPod("nameless", ""))
		r.createJob("parent")
		job := routingKind{r, sandbox.TFJob}.awaitForwarded("parent")
		r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {nodeSelector: {example.com/rack: none}, containers: [{name: main, image: none}]},
  metadata: {name: nameless, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: parent, uid: %s, controller: true}]}}`, job.GetUID()))
		r.awaitEvent("parent", "NoShadow", "already exists")
		pod := r.awaitCopy("nameless")
		r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: nameless}, type: Warning, reason: BackOff, message: crashes,
  involvedObject: {apiVersion: v1, kind: Pod, namespace: %s, name: nameless, uid: %s}}`, r.remoteNamespace, pod.UID))
		r.awaitEvent("parent", "BackOff", "Pod nameless: crashes")
	})
}

func checkHolds(r *rig) {
	r.run("a gate that the remote adds to a copy", func(r *rig) {
		routingHook{cluster: r.remote, namespace: r.remoteNamespace, resource: routingPods, labels: "app: queued", pod: func(p *corev1.Pod) error {
			p.Labels["kueue.x-k8s.io/queue-name"] = "gpus"
			p.Spec.SchedulingGates = append(p.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: kueueGate})
			return nil
		}}.start(r)
		routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("probe", "app: queued"), kueueGate)
		r.create("queued", untilStopped, func(p *corev1.Pod) { p.Labels = map[string]string{"app": "queued"} })
		r.awaitEvent("queued", "SchedulingGated", `"`+kueueGate+`", which Kueue there lifts when the LocalQueue "gpus" admits it`)
		r.awaitShownAsGated("queued")
		parityPatchCopy(r, "queued", "spec: {schedulingGates: null}")
		running := r.awaitPhase("queued", corev1.PodRunning)
		r.equal("whether it still shows the gate", strings.Contains(running.Status.String(), kueueGate), false)
		r.awaitEvent("queued", "SchedulingGated", "that wait is over")
	})
	r.run("a gate on an operator's pod", func(r *rig) {
		r.playOperatorPod("gated", "{schedulingGates: [{name: example.com/approval}], containers: [{name: main, image: none}]}")
		r.awaitEvent("gated", "SchedulingGated", "a pod of it on remote")
		r.awaitEvent("gated", "SchedulingGated", `its pod on remote "`+r.node+`" is held by the scheduling gate "example.com/approval"`)
		r.awaitShownAsGated("gated")
	})
	r.run("a job that the remote suspends", func(r *rig) {
		r.createJob("paused")
		routingKind{r, sandbox.TFJob}.awaitForwarded("paused")
		r.remoteKubectl("patch", "tfjob", "paused", "--type=merge", `--patch={"spec": {"runPolicy": {"suspend": true}}}`)
		r.awaitEvent("paused", "SuspendedOnRemote", "is suspended, though the job is not")
	})
}

func (r *rig) awaitShownAsGated(pod string) {
	r.Helper()
	parityAwait(r, "what kubectl prints", ".* SchedulingGated .*", func() (any, error) { return r.kubectl("get", "pod", pod), nil })
}
