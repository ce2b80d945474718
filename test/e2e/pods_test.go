package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/test/sandbox"
)

func TestPodsRunOnTheRemoteAndTheirStatusComesBack(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{})

	r.run("a pod with only a selector succeeds", func(r *rig) {
		r.create("hello", "echo hello")
		pod := r.awaitPhase("hello", corev1.PodSucceeded)
		r.equal("node", pod.Spec.NodeName, r.node)
		r.equal("PodScheduled", podCondition(pod, corev1.PodScheduled).Status, corev1.ConditionTrue)
		r.equal("logs", r.kubectl("logs", "hello"), "hello\n")
		copied := r.awaitCopy("hello")
		r.equal("the copy's selector", len(copied.Spec.NodeSelector), 0)
		// An older kubelet forgets the address of a pod that has ended.
		if copied.Status.PodIP != "" || r.remote.AtLeast(34) {
			r.equal("pod IP annotation", pod.Annotations["farnode.dev/pod-ip"], copied.Status.PodIP)
		}
		r.equal("pod IP", pod.Status.PodIP, "")
	})
	r.run("exit code 7 and its termination message", func(r *rig) {
		r.create("seven", "echo -n 'bad input' >/dev/termination-log; exit 7")
		end := r.awaitPhase("seven", corev1.PodFailed).Status.ContainerStatuses[0].State.Terminated
		r.equal("end", []any{end.ExitCode, end.Reason, end.Message}, "[7 Error bad input]")
	})
	r.run("OOMKilled", func(r *rig) {
		// The runtime misses a kill that comes before it has begun to watch the cgroup.
		r.create("oom", "sleep 3; exec tail /dev/zero", func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("24Mi")}
		})
		end := r.awaitPhase("oom", corev1.PodFailed).Status.ContainerStatuses[0].State.Terminated
		r.equal("end", []any{end.ExitCode, end.Reason}, "[137 OOMKilled]")
	})
	r.run("init and sidecar containers", func(r *rig) {
		r.create("staged", untilStopped, func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{
				{Name: "init", Image: sandbox.BusyboxImage, Command: []string{"true"}},
				{
					Name: "side", Image: sandbox.BusyboxImage, Command: []string{"sh", "-c", untilStopped},
					RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
				},
			}
		})
		status := r.awaitPod("staged", isPodReady).Status
		if status.InitContainerStatuses[0].State.Terminated == nil || status.InitContainerStatuses[1].State.Running == nil ||
			status.ContainerStatuses[0].State.Waiting != nil {
			r.Errorf("want a finished init container, a running sidecar and no stale waiting reason: %s", &status)
		}
		r.equal("READY", strings.Fields(r.kubectl("get", "pod", "staged", "--no-headers"))[1:3], "[2/2 Running]")
	})
	r.run("restart counts and the previous log", func(r *rig) {
		r.create("again", "[ -e /kept/ran ] || { touch /kept/ran; echo first; exit 3; }; echo second; "+untilStopped, func(p *corev1.Pod) {
			p.Spec.RestartPolicy = corev1.RestartPolicyAlways
			p.Spec.Volumes = []corev1.Volume{{Name: "kept"}}
			p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "kept", MountPath: "/kept"}}
		})
		// If the last state never comes, the wait shows the whole status.
		pod := r.awaitPod("again", func(p *corev1.Pod) bool {
			restarted := isPodReady(p) && p.Status.ContainerStatuses[0].RestartCount == 1
			return restarted && p.Status.ContainerStatuses[0].LastTerminationState.Terminated != nil
		})
		r.equal("last exit code", pod.Status.ContainerStatuses[0].LastTerminationState.Terminated.ExitCode, 3)
		r.equal("previous log", r.kubectl("logs", "again", "--previous"), "first\n")
	})
	r.run("a Job with three completions", func(r *rig) {
		r.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: three}, spec: {completions: 3, parallelism: 2, template: {spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, restartPolicy: Never, containers: [{name: main, image: "$BUSYBOX", command: ["true"]}]}}}}`)
		r.kubectl("wait", "job/three", "--for=condition=Complete", "--timeout=2m")
		r.equal("succeeded", r.kubectl("get", "job/three", "-o", "jsonpath={.status.succeeded}"), 3)
		r.awaitCopies("job-name=three", 3)
		r.kubectl("delete", "job/three")
		r.awaitCopies("job-name=three", 0)
	})
	r.run("a Deployment rolls out and scales down", func(r *rig) {
		r.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {nodeSelector: {farnode.dev/cluster: $NODE},
  containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, "` + untilStopped + `"]}]}}}}`)
		r.kubectl("rollout", "status", "deployment/web", "--timeout=2m")
		r.kubectl("set", "env", "deployment/web", "ROUND=2")
		r.kubectl("rollout", "status", "deployment/web", "--timeout=2m")
		r.kubectl("scale", "deployment/web", "--replicas=1")
		r.equal("env", r.awaitCopies("app=web", 1)[0].Spec.Containers[0].Env[0].Value, 2)
	})
	r.run("the downward API gives the host's identity and the remote's addresses", func(r *rig) {
		r.apply(`{apiVersion: v1, kind: Pod, metadata: {name: who, labels: {team: ml}},
  spec: {nodeSelector: {farnode.dev/cluster: $NODE}, restartPolicy: Never,
  volumes: [{name: info, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}],
  containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, "echo $A $B $C $D $E $F; cat /info/labels; echo; ` + untilStopped + `"],
    volumeMounts: [{name: info, mountPath: /info}], env: [
    {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}},
    {name: C, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}, {name: D, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}},
    {name: E, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: F, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]}]}}`)
		pod, remote := r.awaitPod("who", isPodReady), r.awaitCopy("who").Status
		r.equal("pod IP annotation", pod.Annotations["farnode.dev/pod-ip"], remote.PodIP)
		parityAwaitOutput(r, "who", fmt.Sprintf(`who %s %s ml %s %s team="ml"`, r.namespace, pod.UID, remote.PodIP, remote.HostIP))
	})
	r.run("its Secret and ConfigMap go first", func(r *rig) {
		r.apply(`{apiVersion: v1, kind: Pod, metadata: {name: needs},
  spec: {nodeSelector: {farnode.dev/cluster: $NODE}, restartPolicy: Never,
  containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, "echo $WORD $MODE"], envFrom: [{configMapRef: {name: needs}}],
  env: [{name: WORD, valueFrom: {secretKeyRef: {name: needs, key: word}}}]}]}}`)
		r.awaitEvent("needs", "MissingReference", `Secret "needs" not found`)
		if _, err := r.remotePod("needs"); err == nil {
			r.Error("the copy was made before its Secret")
		}
		r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: needs}, stringData: {word: sesame}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: needs}, data: {MODE: fast}}`)
		r.equal("reason", r.awaitPhase("needs", corev1.PodSucceeded).Status.Reason, "")
		r.equal("output", r.kubectl("logs", "needs"), "sesame fast\n")
	})
}

func TestAPodsStatusArrivesByWatch(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.create("watched", "true", unschedulable)
	r.awaitCopy("watched")
	report := func(message string) {
		r.remote.Kubectl(t, "patch", "pod", "watched", "--namespace", r.remoteNamespace,
			"--subresource=status", "--patch", fmt.Sprintf(`{"status": {"message": %q}}`, message))
		r.awaitPod("watched", func(pod *corev1.Pod) bool { return pod.Status.Message == message })
	}
	reads := func() int {
		return len(r.remote.Audit(t, func(e sandbox.AuditEvent) bool {
			// The one list with no selector is the search for copies that have lost their marks.
			relisted := e.Verb == "list" && strings.Contains(e.URI, "labelSelector")
			read := e.Verb == "get" || relisted
			return e.User == r.remoteUser.Name && e.Object.Resource == "pods" && read
		}))
	}
	report("first")
	before := reads()
	report("second")
	report("third")
	r.equal("reads of the remote's pods", reads()-before, 0)
}

func TestARefusedPodOfADeploymentGoesOnceTheCauseHasGone(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.remote.Apply(t, r.remoteNamespace,
		`{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {memory: 1Mi}}]}}`)
	const spec = `{nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: main, image: none, resources: {limits: {memory: 2Mi}}}]}`
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods,
		`{apiVersion: v1, kind: Pod, metadata: {name: probe}, spec: `+spec+`}`, "maximum memory")
	r.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: ` + spec + `}}}`)
	r.awaitEvent("web-0", "RemoteRefused", "maximum memory")
	r.remote.Kubectl(t, "delete", "limitrange", "small", "--namespace", r.remoteNamespace)
	r.awaitCopy("web-0")
}
