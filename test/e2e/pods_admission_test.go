package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/farnode/farnode/test/sandbox"
)

// injectSidecar does what a service mesh and a policy engine do to a pod.
func injectSidecar(object []byte) (any, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(object, &pod); err != nil {
		return nil, err
	}
	spec := &pod.Spec
	spec.ActiveDeadlineSeconds = new(int64(7200))
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
		Key: "injected", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(5)),
	})
	spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: "INJECTED", Value: "injected"})
	spec.InitContainers = []corev1.Container{{Name: "mesh-init", Image: sandbox.BusyboxImage, Command: []string{"true"}}}
	spec.Containers = append([]corev1.Container{
		{Name: "mesh", Image: sandbox.BusyboxImage, Command: []string{"sh", "-c", "echo proxy; " + untilStopped}},
	}, spec.Containers...)
	return spec, nil
}

func TestWhatTheRemotesAdmissionAddsStaysThere(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{})
	routingHook{
		cluster: r.remote, namespace: r.remoteNamespace, resource: routingPods, labels: "mesh: wanted", spec: injectSidecar,
	}.start(r)
	r.remote.Apply(t, r.remoteNamespace,
		`{apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1m}}]}}`)
	for _, text := range []string{"mesh-init", "cpu:1m"} {
		routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("trial", "mesh: wanted"), text)
	}
	parityPod{script: "echo $INJECTED; " + untilStopped, metadata: "labels: {mesh: wanted}"}.create(r, "meshed")
	status := r.awaitPod("meshed", isPodReady).Status

	t.Log("a LimitRange's requests leave the host pod its own qosClass")
	r.equal("qosClass on the host and the remote", []any{status.QOSClass, r.awaitCopy("meshed").Status.QOSClass}, "[BestEffort Burstable]")
	r.equal("allocated CPU", status.ContainerStatuses[0].AllocatedResources.Cpu(), "1m")

	t.Log("a sidecar is not counted, and its log is reached through the node")
	r.equal("the row", strings.Fields(r.kubectl("get", "pod", "meshed", "--no-headers"))[1:4], "[1/1 Running 0]")
	r.equal("init containers", len(status.InitContainerStatuses), 0)
	parityAwaitOutput(r, "meshed", "injected")
	parityAwait(r, "the sidecar's log", "proxy\n", func() (any, error) {
		return r.kubectl("get", "--raw", fmt.Sprintf("/api/v1/nodes/%s/proxy/containerLogs/%s/meshed/mesh", r.node, r.namespace)), nil
	})

	t.Log("added fields outlast changes on the host, and cause no writes")
	parityPatch(r, "meshed", "metadata: {labels: {round: b}}, "+tolerationPatch(r, r.hostPod, "meshed", "spot", 60))
	parityAwaitCopy(r, "meshed", "[b 7200 [injected=5 not-ready=300 spot=60 unreachable=300] mesh]", func(p *corev1.Pod) any {
		return []any{p.Labels["round"], *p.Spec.ActiveDeadlineSeconds, tolerationsOf(p), p.Spec.Containers[0].Name}
	})
	r.awaitPod("meshed", func(p *corev1.Pod) bool { return p.Status.ObservedGeneration == p.Generation })
	parityCheckQuiet(r, "meshed")
}

// asOlderHost takes from a write of a pod's status the fields that Kubernetes 1.29 lacks, as its API server would.
func asOlderHost(e *sandbox.Exchange) (pruned bool, err error) {
	if e.Verb != "update" || e.Object.Resource != "pods" || e.Object.Subresource != "status" {
		return false, nil
	}
	var pod corev1.Pod
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(e.Body, nil, &pod); err != nil {
		return false, err
	}
	for i := range pod.Status.ContainerStatuses {
		c := &pod.Status.ContainerStatuses[i]
		pruned = pruned || len(c.VolumeMounts) > 0
		c.VolumeMounts, c.User, c.Resources = nil, nil, nil
	}
	pod.APIVersion, pod.Kind = "v1", "Pod"
	body, err := json.Marshal(pod)
	e.Request.Body, e.Request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	e.Request.Header.Set("Content-Type", "application/json")
	return pruned, err
}

func TestAStatusFieldThatTheHostDoesNotKnowCausesNoChurn(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	var host *sandbox.Link
	r := newRig(t, setup{before: linkToHost(&host)})
	var seen atomic.Bool
	host.Hook(func(e *sandbox.Exchange) {
		if pruned, err := asOlderHost(e); err != nil {
			e.Drop()
		} else if pruned {
			seen.Store(true)
		}
	})
	r.create("newer", untilStopped)
	status := r.awaitPod("newer", isPodReady).Status
	r.equal("farnode sent the field, and the host lacks it", []any{seen.Load(), len(status.ContainerStatuses[0].VolumeMounts)}, "[true 0]")
	parityCheckQuiet(r, "newer")
}
