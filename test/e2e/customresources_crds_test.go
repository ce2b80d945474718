package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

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

func TestAMissingCRDIsWatchedForAndNotPolled(t *testing.T) {
	parallel(t)
	host := box.ControlPlane(t, "bare-host")
	box.Cluster(t, "east").InstallCRDs(t, sandbox.TFJob)
	watching := newRig(t, setup{host: host, plugins: "tensorflow"})
	forbidden := newRig(t, setup{host: host, plugins: "tensorflow", before: func(r *rig, o *sandbox.FarnodeOptions) {
		r.hostUser = host.ServiceAccount(t, r.namespace, "narrow")
		host.GrantClusterWide(t, r.hostUser, slices.DeleteFunc(box.HostRules(t, r.node, ""), func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, "customresourcedefinitions")
		})...)
		o.HostKubeconfig = r.hostUser.Kubeconfig
	}})
	lists := func(r *rig, resource string, since time.Time) int {
		return len(host.Audit(t, func(e sandbox.AuditEvent) bool {
			// The controller of the admission policies asks for one item when something changes, which is no poll.
			isPoll := e.Verb == "list" && !strings.Contains(e.URI+"&", "limit=1&")
			return isPoll && e.User == r.hostUser.Name && e.Object.Resource == resource && e.Time.After(since)
		}))
	}
	// The one that has to poll is the clock. It started later, so the other would have asked as often.
	awaitPolls := func(n int) (since time.Time) {
		since = time.Now()
		sandbox.Eventually(t, func() error { return wantThat(lists(forbidden, "tfjobs", since) >= n, "it does not poll") })
		return since
	}
	awaitPolls(2)
	since := awaitPolls(3)
	watching.equal("lists of the missing kind", lists(watching, "tfjobs", since), 0)
	forbidden.equal("forbidden lists of CRDs", lists(forbidden, "customresourcedefinitions", since), 0)

	host.InstallCRDs(t, sandbox.TFJob)
	for _, r := range []*rig{watching, forbidden} {
		tensorflow := routingKind{r, sandbox.TFJob}
		r.apply(tensorflow.trainingJob("late", ""))
		tensorflow.awaitForwarded("late")
	}
}
