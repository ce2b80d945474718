package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// newSoleTenantRig lets only its own host namespace use the node, as a v1 MPIJob needs.
func newSoleTenantRig(t *testing.T, host, remote *sandbox.Cluster, plugins, config string) kindsRig {
	t.Helper()
	r := newRig(t, setup{host: host, remote: remote, plugins: plugins, config: config, before: func(r *rig, o *sandbox.FarnodeOptions) {
		o.Config += "\nhost: {namespaces: [" + r.namespace + "]}\n"
	}})
	return kindsRig{r, "farnode.dev/cluster: " + r.node}
}

// The test plays the MPI operator, on clusters with no node.
func TestMPIJobV2beta1IsForwardedWhereThatIsWhatTheClustersServe(t *testing.T) {
	parallel(t)
	host, remote := box.ControlPlane(t, "host"), box.ControlPlane(t, "remote")
	host.InstallCRDs(t, sandbox.MPIJobV2beta1)
	remote.InstallCRDs(t, sandbox.MPIJobV2beta1)
	r := newKindsRig(t, host, remote, "mpi", "").withQuota()
	r.checkUnsentStatuses(unsentTraining(mpiV2beta1Kind))

	job := r.submit(sandbox.MPIJobV2beta1.Resource, exampleManifest(t, "mpijob-v2beta1.yaml", r.node))
	remote.Apply(t, r.remoteNamespace, fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: pi-launcher
  ownerReferences: [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: pi, uid: %s, controller: true}]
spec: {template: {spec: {restartPolicy: Never, containers: [{name: launcher, image: none}]}}}`, r.awaitJobCopy(job).GetUID()))
	r.awaitShadows(job, "job-name=pi-launcher", 1, corev1.PodPending)

	r.writeStatus(job, `{"conditions": [{"type": "Failed", "status": "True", "reason": "MPIJobEvicted"}]}`)
	r.awaitMirror(job, trainingConditions, "Failed")
	r.writeStatus(job, `{"completionTime": "2026-01-01T00:00:00Z", "conditions": [{"type": "Succeeded", "status": "True"}]}`)
	r.awaitMirror(job, trainingConditions, "Succeeded")
	r.deleteAndAwaitCascade(job, "job-name=pi-launcher")
}

// writeStatus merges JSON into the copy's status, as its operator would.
func (r kindsRig) writeStatus(job kindsJob, status string) {
	r.Helper()
	_, err := r.remote.Dynamic.Resource(job.resource).Namespace(r.remoteNamespace).
		Patch(r.Context(), job.GetName(), types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
	r.must(err)
}
