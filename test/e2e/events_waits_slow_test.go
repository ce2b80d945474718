//go:build slow

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAPodThatNoSchedulerOfTheRemoteTakesSaysSo(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.create("ignored", "true", unschedulable)
	r.playOperatorPod("worker", idleWorker)
	r.awaitEvent("ignored", "NoScheduler", `waits for the scheduler "nobody"`)
	r.awaitEvent("worker", "NoScheduler", "a pod of it on remote")
}

// The first member's overlays do what a Kueue with a full queue would.
func TestWorkThatTheRemotesQueueHoldsMovesToAnotherMember(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	members := newPool(t,
		setup{plugins: "tensorflow", config: `preference: 1
handBackAfter: 1s
overlays:
- {name: suspended, target: {plugin: tensorflow}, patch: {spec: {runPolicy: {suspend: true}}}}`},
		setup{plugins: "tensorflow", config: "handBackAfter: 1s"})
	queued, free := members[0], members[1]
	routingHook{cluster: queued.remote, namespace: queued.remoteNamespace, resource: routingPods, pod: func(p *corev1.Pod) error {
		p.Spec.SchedulingGates = append(p.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: kueueGate})
		return nil
	}}.start(queued)
	routingAwaitAdmission(queued, queued.remote, queued.remoteNamespace, routingPods, routingPod("probe", ""), kueueGate)

	free.cordon()
	queued.create("pod", "true", queued.inPool)
	queued.apply(gpuJob("job", "farnode.dev/pool: "+queued.namespace, 1, ""))
	queued.awaitWaiting("pod", "SchedulingGated", kueueGate)
	queued.awaitEvent("pod", "SchedulingGated", kueueGate)
	queued.awaitEvent("pod", "FailedScheduling", "")
	queued.awaitEvent("job", "SuspendedOnRemote", queued.node)
	queued.kubectl("uncordon", free.node)

	queued.awaitEvent("pod", "HandedBack", "(SchedulingGated), and "+free.node+" has room")
	queued.equal("the pod's node", queued.awaitPhase("pod", corev1.PodSucceeded).Spec.NodeName, free.node)
	free.checkAllIsWell("pod")
	queued.awaitEvent("job", "HandedBack", "(SuspendedOnRemote), and "+free.node+" has room")
	routingKind{free, sandbox.TFJob}.awaitForwarded("job")
	queued.awaitOnRemote("pods,tfjobs", "")
}
