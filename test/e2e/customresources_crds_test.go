package e2e

import (
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

func TestCRDsComeAndGoOnEitherSideWithNoRestart(t *testing.T) {
	parallel(t)
	host, remote := box.ControlPlane(t, "bare-host"), box.ControlPlane(t, "bare-remote")
	host.InstallCRDs(t, sandbox.TFJob)
	remote.InstallCRDs(t, sandbox.TFJob)
	remote.Kubectl(t, "patch", "crd", "tfjobs.kubeflow.org", "--type=json",
		`--patch=[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/enableDynamicWorker"}]`)
	r := newRig(t, setup{host: host, remote: remote, plugins: "ray,spark,dask,pytorch,tensorflow,mpi"})

	r.run("a missing CRD holds up its own kind only", func(r *rig) {
		pytorch, tensorflow := routingKind{r, sandbox.PyTorchJob}, routingKind{r, sandbox.TFJob}
		otherKindGoes := func(name string) {
			r.apply(tensorflow.trainingJob(name, ""))
			tensorflow.awaitForwarded(name)
		}
		waitsForTheRemotesCRD := func(name string) {
			r.apply(pytorch.trainingJob(name, ""))
			pytorch.awaitStatus(name, `"reason":"MissingCRD","status":"True","type":"Created".*"startTime"`)
			r.awaitEvent(name, "MissingCRD", "pytorchjobs.kubeflow.org")
			otherKindGoes("beside-" + name)
			remote.InstallCRDs(r, sandbox.PyTorchJob)
			began := time.Now()
			pytorch.awaitForwarded(name)
			r.Logf("%s went %s after its CRD came", name, time.Since(began))
		}
		routingAwaitLog(r, "the host has no such CRD")
		otherKindGoes("before")
		host.InstallCRDs(r, sandbox.PyTorchJob)
		waitsForTheRemotesCRD("first")

		remote.RemoveCRDs(r, sandbox.PyTorchJob)
		pytorch.awaitStatus("first", `"reason":"Lost","status":"True","type":"Failed"`)
		waitsForTheRemotesCRD("second")
		pytorch.checkUnsent("first")

		host.RemoveCRDs(r, sandbox.PyTorchJob)
		awaitGone(r, pytorch.copyOf, "second")
		otherKindGoes("between")
		host.InstallCRDs(r, sandbox.PyTorchJob)
		r.apply(pytorch.trainingJob("third", ""))
		pytorch.awaitForwarded("third")
	})

	r.run("a field that the remote's CRD would drop is named", func(r *rig) {
		tensorflow := routingKind{r, sandbox.TFJob}
		routingAwaitAdmission(r, remote, r.remoteNamespace, sandbox.TFJob.Resource,
			tensorflow.trainingJob("probe", "enableDynamicWorker: true"), "spec:map[tfReplicaSpecs")
		r.apply(tensorflow.trainingJob("newer", "enableDynamicWorker: true"))
		tensorflow.awaitStatus("newer", `spec.enableDynamicWorker.*"type":"Failed"`)
		tensorflow.checkUnsent("newer")

		r.apply(tensorflow.trainingJob("changed", ""))
		tensorflow.awaitForwarded("changed")
		tensorflow.change("changed", "/spec/enableDynamicWorker", "true")
		r.awaitEvent("changed", "ChangeRefused", "spec.enableDynamicWorker")
		tensorflow.report("changed", `{"conditions": [{"type": "Running", "status": "True"}]}`)
	})
}
