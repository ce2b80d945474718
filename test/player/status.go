package player

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fields is a JSON object.
type fields = map[string]any

// statusPatch returns the merge patch that puts a copy in a phase.
func statusPatch(c Copy, phase corev1.PodPhase, exitCode int32) ([]byte, error) {
	switch {
	case !c.Script.Direct:
		precondition := fields{"resourceVersion": c.GetResourceVersion()}
		return json.Marshal(fields{"metadata": precondition, "status": signedStatus(c, phase, exitCode)})
	case c.isPod():
		return kubeletPatch(c, phase), nil
	}
	return []byte(`{"status": {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}}`), nil
}

// signedStatus has the copy's UID as its message, so that a checker can tell whose result arrived.
// It leaves a pod's conditions alone, since an eviction may have added one.
func signedStatus(c Copy, phase corev1.PodPhase, exitCode int32) fields {
	if !c.isPod() {
		return fields{"replicaStatuses": fields{}, "conditions": []fields{{"type": phase, "status": "True", "message": c.GetUID()}}}
	}
	state := fields{"terminated": fields{"exitCode": exitCode, "message": c.GetUID(), "finishedAt": metav1.Now()}}
	if phase == corev1.PodRunning {
		state = fields{"running": fields{"startedAt": metav1.Now()}}
	}
	return fields{
		"phase": phase, "startTime": c.GetCreationTimestamp(), "observedGeneration": c.GetGeneration(),
		"containerStatuses": []fields{{"name": c.Container, "state": state}},
	}
}

// kubeletStatus has all that a kubelet reports, since its size decides how much memory a pod takes.
const kubeletStatus = `{"status": {
 "phase": %[1]q, "observedGeneration": %[7]d, "startTime": %[2]q, "hostIP": "192.0.2.1", "podIP": "192.0.2.2",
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
	ready, state := "False", `{"terminated": {"exitCode": 0, "reason": "Completed"}}`
	if phase == corev1.PodRunning {
		ready, state = "True", `{"running": {}}`
	}
	now := time.Now()
	timestamp, id := now.UTC().Format(time.RFC3339), now.UnixNano()
	return fmt.Appendf(nil, kubeletStatus, phase, timestamp, ready, state, id, size, pod.GetGeneration(), pod.Container)
}
