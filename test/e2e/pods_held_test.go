package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAPodSaysWhatIsHeldAndFailsOnNothingThatMayPass(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{config: "capacity: {example.com/tpu: 2}\n", before: func(r *rig, options *sandbox.FarnodeOptions) {
		options.Config += fmt.Sprintf("host: {namespaces: [%q], namespaceSelector: {matchLabels: {welcome: %s}}}\n", r.namespace, r.node)
	}})
	var hasRight atomic.Bool
	r.link.Hook(func(e *sandbox.Exchange) {
		addsContainer := e.Verb == "patch" && e.Object.Subresource == "ephemeralcontainers"
		if addsContainer && bytes.Contains(e.Body, []byte(`"forbidden"`)) && !hasRight.Load() {
			e.Answer(http.StatusForbidden)
		}
	})
	r.runNow("debug", func(r *rig) {
		r.run("a refused container says why, and a later one arrives", func(r *rig) {
			parityPod{spec: parityIdle}.create(r, "debugged")
			r.awaitCopy("debugged")
			checkRefusedDebugContainers(r, "debugged")
		})
		r.run("so it does on a shadow", func(r *rig) {
			r.playOperatorPod("shadow", "{schedulerName: nobody, containers: [{name: main, image: none}]}")
			checkRefusedDebugContainers(r, "shadow")
			parityPatch(r, "shadow", "spec: {containers: [{name: main, image: other}]}")
			r.awaitEvent("shadow", "ChangeRefused", "edit the job that owns it")
		})
		r.run("and on a pod that has ended", func(r *rig) {
			parityPod{spec: parityIdle}.create(r, "ended")
			r.awaitCopy("ended")
			endCopy(r, "ended")
			r.awaitPhase("ended", corev1.PodSucceeded)
			r.kubectl("debug", "ended", "--image=none", "--container=late", "--profile=baseline")
			awaitDebugContainer(r, "ended", "late", "ChangeRefused: .*the pod has ended.*")
		})
	})
	r.runNow("a refused image holds up no other, and a refused resize is infeasible", checkRefusedPodEdits)
	r.runNow("a quota of 0 fails no pod", checkAQuotaOfZeroFailsNoPod)
	r.runNow("a pod that is too large for a scoped quota keeps no room", checkAnOversizedPodKeepsNoRoom)
	r.runNow("a namespace that lacks its label for a moment fails no pod that waits", checkAMissingLabelFailsNoWaitingPod)
	r.runNow("a container that lacked a right arrives once that is there", func(r *rig) {
		parityPod{spec: parityIdle}.create(r, "granted")
		r.awaitCopy("granted")
		r.kubectl("debug", "granted", "--image=none", "--container=forbidden", "--profile=baseline")
		awaitDebugContainer(r, "granted", "forbidden", "RemoteForbidden: .*")
		hasRight.Store(true)
		parityAwaitCopy(r, "granted", "1", func(p *corev1.Pod) any { return len(p.Spec.EphemeralContainers) })
		awaitDebugContainer(r, "granted", "forbidden", "")
	})
	r.runNow("a quota that asks for limits for a moment fails no pod that waits", checkAPassingRuleFailsNoWaitingPod)
}

// awaitDebugContainer waits until the reason and the message for which an ephemeral container waits match a pattern.
func awaitDebugContainer(r *rig, pod, container, pattern string) {
	r.Helper()
	parityAwait(r, "why "+container+" waits", pattern, func() (any, error) {
		found, err := r.hostPod(pod)
		if err != nil {
			return nil, err
		}
		for _, status := range found.Status.EphemeralContainerStatuses {
			if waiting := status.State.Waiting; status.Name == container && waiting != nil {
				return waiting.Reason + ": " + waiting.Message, nil
			}
		}
		return "", nil
	})
}

func checkRefusedDebugContainers(r *rig, pod string) {
	r.kubectl("debug", pod, "--image=none", "--container=root", "--profile=sysadmin")
	awaitDebugContainer(r, pod, "root", "ChangeRefused: .*allow.privileged.*")
	r.awaitEvent(pod, "ChangeRefused", `ephemeral container "root"`)
	r.kubectl("debug", pod, "--image=none", "--container=forbidden", "--profile=baseline")
	awaitDebugContainer(r, pod, "forbidden", "RemoteForbidden: .*pods/ephemeralcontainers.*")
	r.kubectl("debug", pod, "--image=none", "--container=plain", "--profile=baseline")
	parityAwaitCopy(r, pod, "[plain]", func(p *corev1.Pod) any {
		var names []string
		for _, c := range p.Spec.EphemeralContainers {
			names = append(names, c.Name)
		}
		return names
	})
}

func checkRefusedPodEdits(r *rig) {
	routingHook{
		cluster: r.remote, namespace: r.remoteNamespace, resource: routingPods, labels: "vetted: always", onUpdates: true,
		pod: func(p *corev1.Pod) error {
			if p.Spec.Containers[0].Image == "banned" {
				return errors.New("that image is banned")
			}
			return nil
		},
	}.start(r)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods,
		`{apiVersion: v1, kind: Pod, metadata: {name: probe, labels: {vetted: always}}, spec: {containers: [{name: main, image: banned}]}}`, "is banned")
	parityPod{
		metadata: "labels: {vetted: always}", spec: parityIdle + "containers: [{name: other, image: first}]", main: "resources: {requests: {cpu: 1m}}",
	}.create(r, "vetted")
	r.awaitCopy("vetted")
	parityPatch(r, "vetted", "spec: {containers: [{name: main, image: banned}, {name: other}]}")
	r.awaitEvent("vetted", "ChangeRefused", "is banned")
	parityPatch(r, "vetted", "spec: {containers: [{name: main}, {name: other, image: second}]}")
	parityAwaitCopy(r, "vetted", "second", func(p *corev1.Pod) any { return p.Spec.Containers[1].Image })
	r.awaitPod("vetted", func(p *corev1.Pod) bool {
		return strings.Contains(podCondition(p, "farnode.dev/ChangesArrived").Message, "is banned")
	})

	// The remote's own resize gives the copy a limit, which the host's next request is above.
	parityPatchCopy(r, "vetted", "spec: {containers: [{name: main, resources: {limits: {cpu: 2m}}}, {name: other}]}", "resize")
	parityPatch(r, "vetted", "spec: {containers: [{name: main, resources: {requests: {cpu: 3m}}}, {name: other}]}", "resize")
	r.awaitPod("vetted", func(p *corev1.Pod) bool {
		return podCondition(p, corev1.PodResizePending).Reason == corev1.PodReasonInfeasible
	})
	parityCheckQuiet(r, "vetted")
}

func checkAQuotaOfZeroFailsNoPod(r *rig) {
	r.setRemoteQuota("requests.nvidia.com/gpu: 0")
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, `{apiVersion: v1, kind: Pod, metadata: {name: probe},
  spec: {containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 1}}}]}}`, "exceeded quota")
	r.create("huge", "true", unschedulable, needingDevices(gpuResource, 8))
	r.create("small", "true", unschedulable, needingDevices(gpuResource, 1))
	r.awaitWaiting("huge", "QuotaFull")
	r.awaitWaiting("small", "QuotaFull")
	r.setRemoteQuota("requests.nvidia.com/gpu: 1")
	r.awaitCopy("small")
	r.setRemoteQuota("requests.nvidia.com/gpu: 9")
	r.awaitCopy("huge")
}

// The node's count knows no quota with scopes, so only the remote can say that the pod is too large.
func checkAnOversizedPodKeepsNoRoom(r *rig) {
	const tpu = "example.com/tpu"
	r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: timed}, spec: {scopes: [Terminating], hard: {pods: 0}}}`)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods,
		`{apiVersion: v1, kind: Pod, metadata: {name: probe}, spec: {activeDeadlineSeconds: 9000, containers: [{name: main, image: none}]}}`, "exceeded quota")
	r.create("timed", "true", unschedulable, needingDevices(tpu, 2), func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(9000)) })
	r.awaitWaiting("timed", "QuotaFull", "too small")
	r.create("behind", "true", unschedulable, needingDevices(tpu, 2))
	r.awaitCopy("behind")
	r.deletePods("behind")
	r.remoteKubectl("delete", "resourcequota/timed")
	r.awaitCopy("timed")
}

func checkAMissingLabelFailsNoWaitingPod(r *rig) {
	r = r.asNewTenant()
	r.kubectl("label", "namespace", r.namespace, "welcome="+r.node)
	r.create("patient", "true", unschedulable, usingSecret("late"))
	r.awaitWaiting("patient", "MissingReference")
	r.kubectl("label", "namespace", r.namespace, "welcome-")
	r.equal("the phase", r.awaitPod("patient", func(p *corev1.Pod) bool { return p.Status.Reason == "Refused" }).Status.Phase, corev1.PodPending)
	r.kubectl("label", "namespace", r.namespace, "welcome="+r.node)
	r.apply(secretManifest("late", "", "word: here"))
	r.awaitCopy("patient")
}

func checkAPassingRuleFailsNoWaitingPod(r *rig) {
	r.create("unlimited", "true", unschedulable, usingSecret("awaited"))
	r.awaitWaiting("unlimited", "MissingReference")
	r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: freeze}, spec: {hard: {limits.cpu: 0}}}`)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("probe", ""), "must specify")
	r.apply(secretManifest("awaited", "", "word: here"))
	r.equal("the phase", r.awaitPod("unlimited", func(p *corev1.Pod) bool { return p.Status.Reason == "RemoteRefused" }).Status.Phase, corev1.PodPending)
	r.remoteKubectl("delete", "resourcequota/freeze")
	r.awaitCopy("unlimited")
}
