package e2e

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const wrongCluster = "another cluster than the one that holds the running jobs"

func TestAnotherClusterIsRefusedWhateverACrashLeftBehind(t *testing.T) {
	parallel(t)
	west := box.Cluster(t, "west")
	west.InstallCRDs(t, sandbox.TFJob)
	admin := west.Admin(t).Kubeconfig
	toWest := func(o *sandbox.FarnodeOptions) { o.RemoteKubeconfig = admin }

	t.Run("a copy that is not yet on record", func(t *testing.T) {
		defer parallelPart(t)()
		r, another := replicated(t)
		r.link.Hook(func(e *sandbox.Exchange) {
			if e.Verb == "create" && e.Object.Resource == "tfjobs" {
				e.Forward()
				r.farnode.Kill()
			}
		})
		r.createJob("job")
		r.farnode.Wait()
		// This stands in for the time in which the dead leader's lease runs out.
		r.host.Kubectl(t, "delete", "lease", "--namespace=kube-system", "farnode-"+r.node)
		r.checkWrongCluster(another(toWest))
	})

	t.Run("no Node", func(t *testing.T) {
		defer parallelPart(t)()
		r, another := replicated(t)
		r.createJob("job")
		r.playJob("job", "Running")
		r.awaitJob("job", "Running")
		r.farnode.Stop()
		r.kubectl("delete", "node", r.node)
		r.checkWrongCluster(another(toWest))

		// The right cluster is known by its anchor, even with every copy gone.
		r.remote.Kubectl(t, "patch", "tfjob/job", "-n", r.remoteNamespace, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		r.remote.Kubectl(t, "delete", "tfjob/job", "-n", r.remoteNamespace)
		another()
		r.awaitJob("job", "Failed/Lost")
	})
}

// checkWrongCluster takes a refusal at the start, or once the remote has answered and farnode is about to lead.
func (r *rig) checkWrongCluster(f *sandbox.Farnode) {
	r.Helper()
	if code, log := f.Wait(), f.Log(); code == 0 || !strings.Contains(log, wrongCluster) ||
		strings.Contains(log, "the node is registered") {
		r.Errorf("want a refusal before the node is served, got exit code %d and %q", code, log)
	}
}

func TestAnIdleNodeFollowsItsKubeconfigToAnotherCluster(t *testing.T) {
	parallel(t)
	var kubeconfig string
	r := newRig(t, setup{before: func(_ *rig, o *sandbox.FarnodeOptions) { kubeconfig = o.RemoteKubeconfig }})
	r.create("first", "true", unschedulable)
	r.awaitCopy("first")
	r.kubectl("delete", "pod", "first", "--timeout=2m")

	r.remote = box.Cluster(t, "west")
	r.remote.CreateNamespace(t, r.remoteNamespace)
	west, err := os.ReadFile(r.remote.ServiceAccount(t, r.remoteNamespace, "farnode", box.RemoteRules(r)...).Kubeconfig)
	r.must(err)
	r.must(os.WriteFile(kubeconfig, west, 0o600))
	sandbox.Eventually(t, func() error {
		return wantThat(strings.Contains(r.farnode.Log(), "changed kubeconfig is in use"), "the old kubeconfig is in use")
	})

	// A copy that named the other cluster's anchor would be collected as garbage.
	r.create("second", "true", unschedulable)
	owner := r.awaitCopy("second").OwnerReferences[0]
	anchor, err := r.remote.Client.CoreV1().ConfigMaps(r.remoteNamespace).Get(t.Context(), owner.Name, metav1.GetOptions{})
	r.must(err)
	r.equal("the copy's owner", owner.UID, anchor.UID)
}
