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
	paddleKind     = trainingKind{sandbox.PaddleJob, "paddle", "paddleReplicaSpecs", "Master"}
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
	host.InstallCRDs(t, sandbox.PyTorchJob, sandbox.TFJob, sandbox.MPIJob, sandbox.XGBoostJob, sandbox.JAXJob, sandbox.PaddleJob)
	west.NeedTrainingOperator(t)
	return newSoleTenantRig(t, host, west, "pytorch,tensorflow,mpi,xgboost,jax,paddle", "").withQuota()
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
	// The operator's code for these is much the same, so each runs only its example, and one fails.
	for file, kind := range map[string]sandbox.Kind{
		"xgboostjob.yaml": sandbox.XGBoostJob, "jaxjob.yaml": sandbox.JAXJob, "paddlejob.yaml": sandbox.PaddleJob,
	} {
		r.run(file, func(r kindsRig) { r.runTrainingExample(file, kind) })
	}
	r.run("paddle-failed", func(r kindsRig) {
		job := r.submit(paddleKind.Resource, paddleKind.manifest("fails", r.gatedPod("paddle", "exit 3"), r.gatedPod("paddle", "true")))
		r.finishPod(r.awaitShadows(job, trainingJobLabel+"fails", 2, corev1.PodRunning)[0])
		r.awaitMirror(job, trainingConditions, ".*Failed")
		r.deleteAndAwaitCascade(job, trainingJobLabel+"fails")
	})
}

// runTrainingExample runs one whose pods print the address of the first of them.
func (r kindsRig) runTrainingExample(file string, kind sandbox.Kind) {
	manifest := strings.ReplaceAll(exampleManifest(r.T, file, r.node), "image: busybox:1.37",
		"image: "+sandbox.BusyboxImage+"\n            resources: {requests: {cpu: 1m}, limits: {cpu: 500m, memory: 256Mi}}")
	job := r.submit(kind.Resource, manifest)
	r.awaitMirror(job, trainingConditions, ".*Succeeded")
	// An XGBoostJob ends with its master, whatever its workers do. The others end with all their pods.
	decisive, count, output := trainingJobLabel+job.GetName(), 2, job.GetName()+"-worker-0:"
	if kind.Name == sandbox.XGBoostJob.Name {
		decisive, count, output = decisive+",training.kubeflow.org/replica-type=master", 1, job.GetName()+"-master-0:"
	}
	last := r.awaitShadows(job, decisive, count, corev1.PodSucceeded)[count-1]
	if log := r.kubectl("logs", last); !strings.Contains(log, output) {
		r.Errorf("%s printed %q, want %q in it", last, log, output)
	}
	r.deleteAndAwaitCascade(job, trainingJobLabel+job.GetName())
}
