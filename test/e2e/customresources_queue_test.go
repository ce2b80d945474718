package e2e

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/test/sandbox"
)

// The test plays Kueue and the host's operator, under their field managers. test/hosts has the real ones.
func TestAJobThatAQueueAdmitsToTheNodeGoesIfItHasNeverStarted(t *testing.T) {
	parallel(t)
	for _, name := range []string{"host", "east"} {
		box.Cluster(t, name).InstallCRDs(t, sandbox.TFJob)
	}
	r := newRig(t, setup{plugins: "tensorflow"})
	patch := func(r *rig, name, manager, change string, flags ...string) {
		r.Helper()
		// Without the dashes, kubectl would take the YAML for JSON.
		r.kubectl(append([]string{"patch", "tfjob", name, "--type=merge", "--field-manager=" + manager, "--patch=---\n" + r.expand(change)}, flags...)...)
	}
	queue := func(r *rig, name string) {
		r.Helper()
		r.apply(fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: %s}, spec: {runPolicy: {suspend: true},
  tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: tensorflow, image: none}]}}}}}}`, name))
		patch(r, name, "operator", `{status: {conditions: [{type: Suspended, status: "True"}]}}`, "--subresource=status")
	}
	admit := func(r *rig, name, gate string) {
		r.Helper()
		patch(r, name, "kueue", fmt.Sprintf(`{spec: {runPolicy: {suspend: false},
  tfReplicaSpecs: {Worker: {template: {spec: {nodeSelector: {%s}, schedulingGates: [{name: %s}]}}}}}}`, routingSelected, gate))
	}

	r.run("its first admission", func(r *rig) {
		jobs := routingKind{r, sandbox.TFJob}
		queue(r, "first")
		admit(r, "first", "kueue.x-k8s.io/topology")
		r.equal("the copy's gates", jobs.field(jobs.awaitForwarded("first"), "spec.tfReplicaSpecs.Worker.template.spec.schedulingGates"), "null")
	})
	r.run("a later one", func(r *rig) {
		queue(r, "later")
		patch(r, "later", "kueue", "{spec: {runPolicy: {suspend: false}}}")
		patch(r, "later", "kueue", "{spec: {runPolicy: {suspend: true}}}")
		admit(r, "later", "kueue.x-k8s.io/topology")
		r.awaitEvent("later", "HostOperator", "nothing proves")
		routingKind{r, sandbox.TFJob}.checkUntouched("later")
	})
	// The admission policies must let the operator go on with a job that farnode leaves to it.
	const started = `{status: {startTime: "2026-01-01T00:00:00Z"}}`
	r.run("a pod that the status does not show yet", func(r *rig) {
		queue(r, "ahead")
		r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: ahead-worker-0,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: ahead, uid: %q, controller: true}]},
  spec: {schedulerName: nobody, containers: [{name: main, image: none}]}}`, r.kubectl("get", "tfjob", "ahead", "--output=jsonpath={.metadata.uid}")))
		admit(r, "ahead", "kueue.x-k8s.io/topology")
		r.awaitEvent("ahead", "HostOperator", "has made pods for this TFJob")
		patch(r, "ahead", "operator", started, "--subresource=status")
		routingKind{r, sandbox.TFJob}.checkUnsent("ahead")
	})
	r.run("flavours of two clusters", func(r *rig) {
		queue(r, "split")
		patch(r, "split", "kueue", fmt.Sprintf(`{spec: {runPolicy: {suspend: false}, tfReplicaSpecs: {Worker: {template: {spec: {nodeSelector: {%s}}}},
  Chief: {template: {spec: {nodeSelector: {farnode.dev/cluster: another}, containers: [{name: tensorflow, image: none}]}}}}}}`, routingSelected))
		r.awaitEvent("split", "HostOperator", "select different clusters")
		patch(r, "split", "operator", started, "--subresource=status")
		routingKind{r, sandbox.TFJob}.checkUntouched("split")
	})
	r.run("another's gate", func(r *rig) {
		queue(r, "gated")
		admit(r, "gated", "example.com/quota")
		routingKind{r, sandbox.TFJob}.awaitStatus("gated", `example.com/quota.*cannot be forwarded.*"type":"Failed"`)
	})
	r.run("a shadow that a crash left unbound", func(r *rig) {
		r.apply(`{apiVersion: v1, kind: Pod, metadata: {name: left, labels: {farnode.dev/shadow: $NODE}, finalizers: [kueue.x-k8s.io/managed]},
  spec: {schedulerName: shadow.farnode.dev, schedulingGates: [{name: kueue.x-k8s.io/admission}], containers: [{name: main, image: none}]}}`)
		sandbox.Eventually(r, func() error {
			_, err := r.hostPod("left")
			return wantThat(apierrors.IsNotFound(err), "it shows no pod, and is still there: %v", err)
		})
	})
}
