package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// A trainingKind is one of Kubeflow's, with the role whose pod decides the job.
type trainingKind struct {
	sandbox.Kind
	container, replicaSpecs, lead string
}

var (
	pytorchKind    = trainingKind{sandbox.PyTorchJob, "pytorch", "pytorchReplicaSpecs", "Master"}
	tensorflowKind = trainingKind{sandbox.TFJob, "tensorflow", "tfReplicaSpecs", "Chief"}
	mpiKind        = trainingKind{sandbox.MPIJob, "mpi", "mpiReplicaSpecs", "Launcher"}
	mpiV2beta1Kind = trainingKind{sandbox.MPIJobV2beta1, "mpi", "mpiReplicaSpecs", "Launcher"}
)

const (
	trainingJobLabel   = "training.kubeflow.org/job-name="
	trainingConditions = `{.conditions[?(@.status=="True")].type}`
)

func (k trainingKind) manifest(name, lead, worker string) string {
	return fmt.Sprintf(`
apiVersion: %s
kind: %s
metadata: {name: %s}
spec:
  %s:
    %s: {replicas: 1, restartPolicy: Never, template: {spec: %s}}
    Worker: {replicas: 1, restartPolicy: Never, template: {spec: %s}}`,
		k.Resource.GroupVersion(), k.Name, name, k.replicaSpecs, k.lead, lead, worker)
}

func newTrainingRig(t *testing.T) kindsRig {
	t.Helper()
	box.NeedNodes(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.PyTorchJob, sandbox.TFJob, sandbox.MPIJob)
	west.NeedTrainingOperator(t)
	return newSoleTenantRig(t, host, west, "pytorch,tensorflow,mpi", "").withQuota()
}

func TestTrainingJobsRunUnderTheRealOperatorOnWest(t *testing.T) {
	parallel(t)
	r := newTrainingRig(t)
	for _, kind := range []trainingKind{pytorchKind, tensorflowKind, mpiKind} {
		for end, last := range map[corev1.PodPhase]string{corev1.PodSucceeded: "exit 0", corev1.PodFailed: "exit 3"} {
			name := strings.ToLower(kind.container + "-" + string(end))
			r.run(name, func(r kindsRig) {
				job := r.submit(kind.Resource, kind.manifest(name, r.gatedPod(kind.container, last), r.gatedPod(kind.container, "true")))
				all := trainingJobLabel + name
				r.awaitShadows(job, all, 2, corev1.PodRunning)
				r.awaitMirror(job, trainingConditions, ".*Running")
				r.stream("logs", "--follow", "--selector="+all+",training.kubeflow.org/replica-type=worker")("started")

				lead := all + ",training.kubeflow.org/replica-type=" + strings.ToLower(kind.lead)
				pod := r.awaitShadows(job, lead, 1, corev1.PodRunning)[0]
				r.finishPod(pod)
				r.awaitMirror(job, trainingConditions, ".*"+string(end))
				r.awaitShadows(job, lead, 1, end)
				r.stream("logs", pod)("gate-open")
				r.deleteAndAwaitCascade(job, all)
			})
		}
	}
}
