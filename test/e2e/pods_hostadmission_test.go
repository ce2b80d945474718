package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/test/sandbox"
)

const idleSpec = "{schedulerName: nobody, containers: [{name: main, image: none}]}"

// No node of the sandbox has the label that this host's default node selector asks for.
var openShiftHost = openShift{firstID: 1000880000, level: "s0:c30,c5", selector: map[string]string{"node-role.kubernetes.io/worker": ""}}

func TestWhatTheHostsAdmissionAddsIsUndoneOrRefused(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{config: "mappings: {schedulers: [{name: gang, remote: nobody}]}"})

	r.run("Istio", func(r *rig) {
		r = istio.inNewNamespace(r)
		parityPod{
			script: "httpd -p 8080; " + untilStopped, main: "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}",
		}.create(r, "server")
		r.awaitPod("server", isPodReady)
		r.awaitEvent("server", "Translated", "without the sidecar of the host's Istio")
		r.equal("the row", strings.Fields(r.kubectl("get", "pod", "server", "--no-headers"))[1:3], "[1/2 Running]")

		parityPod{metadata: `labels: {sidecar.istio.io/inject: "true"}`}.create(r, "insists")
		parityAwaitRefusal(r, "insists", `give the pod the label sidecar.istio.io/inject: "false"`)

		shadow := r.playOperatorPod("beside-istio", idleSpec)
		r.equal("the shadow's init containers", len(shadow.Spec.InitContainers), 0)
		parityPatchCopy(r, shadow.Name, `metadata: {labels: {round: b, sidecar.istio.io/inject: "true"}}`)
		shadow = r.awaitPod(shadow.Name, func(p *corev1.Pod) bool { return p.Labels["round"] == "b" })
		r.equal("the shadow's opt-out after a change of labels", shadow.Labels["sidecar.istio.io/inject"], "false")
	})

	r.run("Linkerd", func(r *rig) {
		r = linkerd.inNewNamespace(r)
		r.equal("the host pod's containers", len(r.create("batch", "echo done").Spec.Containers), 2)
		r.awaitPhase("batch", corev1.PodSucceeded)
		parityAwaitOutput(r, "batch", "done")
		r.equal("the shadow's containers", len(r.playOperatorPod("beside-linkerd", idleSpec).Spec.Containers), 1)
	})

	r.run("OpenShift, with a plain remote", func(r *rig) {
		r = routingIn(r, sandbox.Namespace(r, r.host))
		openShiftHost.start(r, r.host, r.namespace)
		// The image's user is root, which runAsNonRoot would not let start.
		parityMounting("emptyDir: {}", "id -u; stat -c %g .").create(r, "unasked")
		parityPod{script: "id -u", spec: "securityContext: {runAsUser: 1000880007}"}.create(r, "asked")
		parityAwaitOutput(r, "unasked", "1000880000 1000880000")
		parityAwaitOutput(r, "asked", "1000880007")
		copied := r.awaitCopy("unasked")
		r.equal("the copy has the host's level", copied.Spec.SecurityContext.SELinuxOptions != nil, false)
		r.equal("the copy's constraint", copied.Annotations["openshift.io/scc"], "")
	})

	r.run("schedulers", func(r *rig) {
		parityPod{script: "true", spec: "schedulerName: gke.io/optimize-utilization-scheduler"}.create(r, "of-gke")
		parityPod{spec: "schedulerName: gang"}.create(r, "mapped")
		r.awaitPhase("of-gke", corev1.PodSucceeded)
		r.equal("the mapped name", r.awaitCopy("mapped").Spec.SchedulerName, "nobody")

		jobs := routingKind{r, sandbox.TFJob}
		r.apply(strings.Replace(jobs.trainingJob("unmapped", ""), "containers:", "schedulerName: volcano, containers:", 1))
		name, _, err := unstructured.NestedString(jobs.awaitForwarded("unmapped").Object,
			"spec", "tfReplicaSpecs", "Worker", "template", "spec", "schedulerName")
		r.must(err)
		r.equal("the template's scheduler", name, "")
		r.awaitEvent("unmapped", "Translated", `scheduler "volcano" is not in mappings.schedulers`)
	})
}

func TestOpenShiftOnBothSidesAdmitsEveryPodThatFarnodeMakes(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	box.Cluster(t, "host").InstallCRDs(t, sandbox.TFJob)
	box.Cluster(t, "east").InstallCRDs(t, sandbox.TFJob)
	sh, flags := newDoctorRig(t, setup{
		plugins: "tensorflow", network: "inbound: true", relay: "replicas: 1",
		before: func(r *rig, _ *sandbox.FarnodeOptions) {
			openShiftHost.start(r, r.host, r.namespace)
			openShift{firstID: 1000990000, level: "s0:c31,c6"}.start(r, r.remote, r.remoteNamespace)
		},
	})

	sh.run("a copy and a relay", func(r *rig) {
		r.create("copy", "id -u; "+untilStopped)
		parityAwaitOutput(r, "copy", "1000990000")
		r.awaitRelays(1)
	})
	sh.run("a shadow", func(r *rig) {
		r.equal("its user", *r.playOperatorPod("shadow", idleSpec).Spec.Containers[0].SecurityContext.RunAsUser, openShiftHost.firstID)
	})
	sh.run("doctor's probe", func(r *rig) {
		result := r.shell().try(append([]string{
			"doctor", r.node, "--probe", "--probe-namespace", r.namespace, "--probe-image", sandbox.BusyboxImage,
		}, flags...)...)
		r.checkHas("doctor", result.Stdout, "ok    probe pod")
	})
	// Other tests hold the chart and the kustomize base to what join prints.
	sh.run("farnode's own", func(r *rig) {
		var own corev1.PodTemplateSpec
		for _, object := range r.objectsIn(r.shell().do("join", "own", "--dry-run=host", "--image=farnode:dev")) {
			if template, found, _ := unstructured.NestedMap(object, "spec", "template"); found {
				r.must(runtime.DefaultUnstructuredConverter.FromUnstructured(template, &own))
			}
		}
		own.Name, own.Spec.ServiceAccountName = "own", r.hostUser.Name[strings.LastIndex(r.hostUser.Name, ":")+1:]
		_, err := r.host.Client.CoreV1().Pods(r.namespace).
			Create(r.Context(), &corev1.Pod{ObjectMeta: own.ObjectMeta, Spec: own.Spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		r.must(err)
	})
}
