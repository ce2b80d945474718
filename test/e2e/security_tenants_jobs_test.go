package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/test/sandbox"
)

func TestATenantHasNoPartInAnothersJobsOrPlacement(t *testing.T) {
	parallel(t)
	for _, name := range []string{"host", "east"} {
		box.Cluster(t, name).InstallCRDs(t, sandbox.TFJob, sandbox.MPIJob)
	}
	r := newRig(t, setup{plugins: "tensorflow,mpi"})

	r.run("a v1 MPIJob, whose launcher reaches other pods, is refused", func(r *rig) {
		jobs, pod := routingKind{r, sandbox.MPIJob}, "{nodeSelector: {"+routingSelected+"}, containers: [{name: mpi, image: none}]}"
		r.apply(mpiKind.manifest("launch", pod, pod))
		jobs.awaitStatus("launch", `host.namespaces.*"Failed"`)
		jobs.checkUnsent("launch")
	})
	r.run("a pod with a job's label is in its own Service, and not in that job's", func(r *rig) {
		const label = "training.kubeflow.org/job-name: theirs"
		r = r.asNewTenant()
		parityPod{spec: parityIdle, metadata: "labels: {" + label + "}"}.create(r, "joiner")
		r.apply(serviceManifest("joined", "", label))
		selector := labels.Set(awaitCopiedService(r, "joined", r.namespace, tenantOfService).Spec.Selector)
		r.awaitCopies(selector.String(), 1)
		r.awaitCopies(trainingJobLabel+"theirs", 0)
	})
	r.run("a job waits while another tenant has the name of its operator's Service", func(r *rig) {
		first := r.holdServiceName("second-worker-0", "")
		jobs := routingKind{r.asNewTenant(), sandbox.TFJob}
		jobs.createJob("second")
		jobs.awaitEvent("second", "NameTaken", `"second-worker-0"`)
		jobs.checkUnsent("second")
		first.kubectl("delete", "service/second-worker-0")
		jobs.awaitForwarded("second")
	})
	r.run("and once it runs, no Service takes that name", func(r *rig) {
		jobs := routingKind{r.asNewTenant(), sandbox.TFJob}
		jobs.createJob("first")
		jobs.playJob("first", "Running")
		jobs.awaitJob("first", "Running")
		r = r.asNewTenant()
		r.apply(serviceManifest("first-worker-0", "", "app: squatter"))
		idleMember("squatter").create(r, "squatter")
		r.awaitEvent("first-worker-0", "NameTaken", "its copy is named first-worker-0-fn")
		awaitGone(r, remoteService(r), "first-worker-0")
	})
	r.run("a pod cannot pass for a name that others use", func(r *rig) {
		r = r.asNewTenant()
		parityPod{spec: parityIdle + "hostname: kubernetes, subdomain: default"}.create(r, "lookalike")
		r.awaitRefusal("lookalike", "kubernetes.default")
	})
	r.run("anti-affinity keeps apart the pods of one tenant only", func(r *rig) {
		box.NeedNodes(r)
		loner := parityPod{script: untilStopped, metadata: "labels: {app: loner}", spec: `affinity: {podAntiAffinity: {
  requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: loner}}}]}}`}
		a, b := r.asNewTenant(), r.asNewTenant()
		for name, tenant := range map[string]*rig{"of-a": a, "of-b": b} {
			loner.create(tenant, name)
			parityAwaitCopy(r, name, "true", func(p *corev1.Pod) any { return p.Spec.NodeName != "" })
		}
		loner.create(a, "also-of-a")
		parityAwaitCopy(r, "also-of-a", "Unschedulable", func(p *corev1.Pod) any { return podCondition(p, corev1.PodScheduled).Reason })
	})
}
