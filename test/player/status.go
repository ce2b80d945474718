package player

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fields is a JSON object.
type fields = map[string]any

// state is what a status says of a copy.
type state struct {
	phase    corev1.PodPhase
	exitCode int32
	// how is a word or two for the message, by which an end on SIGTERM differs from the script's own.
	how string
}

func exited(code int32, how string) state {
	if code != 0 {
		return state{corev1.PodFailed, code, how}
	}
	return state{corev1.PodSucceeded, 0, how}
}

// statusPatch returns the patch that puts a copy in a state.
func statusPatch(c Copy, s state) ([]byte, error) {
	switch {
	case !c.Script.Direct:
		return conditionalPatch(c, signedStatus(c, s))
	case c.isPod():
		return kubeletPatch(c, s.phase), nil
	}
	return []byte(`{"status": {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}}`), nil
}

// conditionalPatch fails if the copy has changed, so that the order of its versions is the order of events.
func conditionalPatch(c Copy, status fields) ([]byte, error) {
	return json.Marshal(fields{"metadata": fields{"resourceVersion": c.GetResourceVersion()}, "status": status})
}

// signedStatus has the copy's UID in its message, so that a checker can tell whose result arrived.
func signedStatus(c Copy, s state) fields {
	message := strings.TrimSpace(fmt.Sprint(c.GetUID(), " ", s.how))
	if !c.isPod() {
		return fields{"replicaStatuses": fields{}, "conditions": []fields{{"type": s.phase, "status": "True", "message": message}}}
	}
	now, running := metav1.Now(), s.phase == corev1.PodRunning
	ready := fields{"status": "True", "lastTransitionTime": now}
	if !running {
		ready["status"], ready["reason"] = "False", "PodFailed"
	}
	if s.phase == corev1.PodSucceeded {
		ready["reason"] = "PodCompleted"
	}
	return fields{
		"phase": s.phase, "startTime": c.GetCreationTimestamp(), "observedGeneration": c.GetGeneration(),
		"conditions":        readyConditions(c, ready),
		"containerStatuses": []fields{{"name": c.Container, "ready": running, "state": containerState(c, s, message, now)}},
	}
}

func containerState(c Copy, s state, message string, now metav1.Time) corev1.ContainerState {
	end := &corev1.ContainerStateTerminated{ExitCode: s.exitCode, Reason: "Error", Message: message, StartedAt: c.StartedAt, FinishedAt: now}
	switch {
	case s.phase == corev1.PodRunning:
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	case !c.Running:
		end.Reason, end.FinishedAt = "ContainerStatusUnknown", metav1.Time{}
	case s.exitCode == 0:
		end.Reason = "Completed"
	}
	return corev1.ContainerState{Terminated: end}
}

// readyConditions returns the two conditions that follow a pod's container, each with these further fields.
func readyConditions(c Copy, further fields) (conditions []fields) {
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		condition := fields{"type": kind, "observedGeneration": c.GetGeneration()}
		maps.Copy(condition, further)
		conditions = append(conditions, condition)
	}
	return conditions
}

// generationPatch returns the patch that brings the generations in a pod's status up to date, and keeps all its times.
func generationPatch(c Copy) ([]byte, error) {
	return conditionalPatch(c, fields{"observedGeneration": c.GetGeneration(), "conditions": readyConditions(c, nil)})
}

// kubeletStatus has all that a kubelet reports, since its size decides how much memory a pod takes.
const kubeletStatus = `{"status": {
 "phase": %[1]q, "observedGeneration": %[7]d, "startTime": %[2]q, "hostIP": "192.0.2.1", "podIP": %[9]q,
 "conditions": [
  {"type": "PodReadyToStartContainers", "status": %[3]q, "lastTransitionTime": %[2]q},
  {"type": "Initialized", "status": "True", "lastTransitionTime": %[2]q},
  {"type": "Ready", "status": %[3]q, "lastTransitionTime": %[2]q},
  {"type": "ContainersReady", "status": %[3]q, "lastTransitionTime": %[2]q},
  {"type": "PodScheduled", "status": "True", "lastTransitionTime": %[2]q}],
 "containerStatuses": [{"name": %[8]q, "state": %[4]s,
  "image": "sandbox.local/busybox:1", "imageID": "sha256:%064[5]x", "containerID": "containerd://%064[5]x",
  "allocatedResources": %[6]s, "resources": {"requests": %[6]s, "limits": %[6]s},
  "volumeMounts": [{"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
   "readOnly": true, "recursiveReadOnly": "Disabled"}]}]}}`

func kubeletPatch(pod Copy, phase corev1.PodPhase) []byte {
	const size = `{"cpu": "100m", "memory": "64Mi"}`
	now := time.Now()
	timestamp, id := now.UTC().Format(time.RFC3339), now.UnixNano()
	ready, state := "False", fmt.Sprintf(`{"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": %[1]q, "finishedAt": %[1]q}}`, timestamp)
	if phase == corev1.PodRunning {
		ready, state = "True", fmt.Sprintf(`{"running": {"startedAt": %q}}`, timestamp)
	}
	// Few pods share an address of a network that is set aside for benchmarks.
	address := netip.AddrFrom4([4]byte{198, 18, byte(id >> 18), byte(id >> 10)}).String()
	return fmt.Appendf(nil, kubeletStatus, phase, timestamp, ready, state, id, size, pod.GetGeneration(), pod.Container, address)
}
