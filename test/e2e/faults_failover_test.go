package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// replicated returns a rig, and a function that starts another farnode with its options.
func replicated(t *testing.T) (*rig, func(...func(*sandbox.FarnodeOptions)) *sandbox.Farnode) {
	t.Helper()
	var options sandbox.FarnodeOptions
	r := playedRig(t, setup{before: func(_ *rig, o *sandbox.FarnodeOptions) { options = *o }})
	return r, func(edits ...func(*sandbox.FarnodeOptions)) *sandbox.Farnode {
		own := options
		for _, edit := range edits {
			edit(&own)
		}
		return box.StartFarnode(t, own)
	}
}

func (r *rig) awaitStandby(f *sandbox.Farnode) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		response, err := http.Get("http://" + f.MetricsAddress + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return wantThat(response.StatusCode == http.StatusOK, "the standby is not ready")
	})
}

func TestAStandbyTakesOverWorkAndLogs(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r, another := replicated(t)
	r.create("running", "echo alive; "+untilStopped)
	r.awaitPhase("running", corev1.PodRunning)
	for _, c := range []struct {
		name string
		end  func(*sandbox.Farnode)
	}{{"sigkill", (*sandbox.Farnode).Kill}, {"sigterm", func(f *sandbox.Farnode) { r.equal("exit code", f.Stop(), 0) }}} {
		standby := another()
		r.awaitStandby(standby)
		ended := time.Now()
		c.end(r.farnode)
		r.farnode = standby
		r.createJob(c.name)
		r.playJob(c.name, "Running")
		r.awaitJob(c.name, "Running")
		sandbox.Eventually(t, func() error {
			logs := r.host.TryKubectl(t, "", "logs", "-n", r.namespace, "running")
			return wantThat(logs.Stdout == "alive\n", "kubectl logs: %s", logs.Stderr)
		})
		t.Logf("work and logs were served %.1f s after %s", time.Since(ended).Seconds(), c.name)
	}
	r.equal("copies made", r.creations(""), 3)
}

func TestALeaderThatWasFrozenDoesNoHarm(t *testing.T) {
	parallel(t)
	r, another := replicated(t)
	r.awaitStandby(another())
	// It is frozen at the worst moment: it has claimed the job, and its next write would create the copy.
	frozen := make(chan struct{})
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "create" && e.Object.Resource == "configmaps" {
			r.link.Hook(nil)
			e.Forward()
			r.farnode.Freeze()
			close(frozen)
		}
	})
	r.createJob("job")
	r.awaitSignal(frozen, "the freeze")
	r.playJob("job", "Succeeded")
	r.awaitJob("job", "Succeeded")
	// Its name would turn a late create away, and this is a test of the lease.
	r.removeCopyOfJob("job")

	r.farnode.Thaw()
	sandbox.Eventually(t, func() error {
		return wantThat(strings.Contains(r.farnode.Log(), "no longer the leader"), "it still leads")
	})
	r.equal("copies made", r.creations("job"), 1)
	r.awaitJob("job", "Succeeded")
}

func (r *rig) awaitSignal(signal <-chan struct{}, what string) {
	r.Helper()
	select {
	case <-signal:
	case <-time.After(sandbox.Timeout):
		r.Fatalf("%s never came", what)
	}
}

func (r *rig) checkRefusal(f *sandbox.Farnode, words string) {
	r.Helper()
	if code, log := f.Wait(), f.Log(); code == 0 || strings.Count(log, "\n") != 1 || !strings.Contains(log, words) {
		r.Errorf("want one line with %q and a failure, got exit code %d and %q", words, code, log)
	}
}

func TestFarnodeRefusesANodeThatIsNotItsOwn(t *testing.T) {
	parallel(t)
	r, another := replicated(t)
	west := box.Cluster(t, "west").Admin(t).Kubeconfig
	toWest := func(o *sandbox.FarnodeOptions) { o.RemoteKubeconfig = west }
	r.checkRefusal(another(toWest), "with a different remote")

	r.createJob("job")
	r.playJob("job", "Running")
	r.awaitJob("job", "Running")
	r.farnode.Stop()
	r.checkRefusal(another(toWest), wrongCluster)
	r.awaitJob("job", "Running")

	// The same cluster under another address is no conflict.
	another(func(o *sandbox.FarnodeOptions) { o.RemoteKubeconfig = r.remoteUser.Kubeconfig })
	r.playJob("job", "Succeeded")
	r.awaitJob("job", "Succeeded")

	name := sandbox.UniqueName(t)
	r.host.Apply(t, "", "{apiVersion: v1, kind: Node, metadata: {name: "+name+"}, spec: {unschedulable: true}}")
	r.host.GrantClusterWide(t, r.hostUser, box.HostRules(t, name, "")...)
	r.checkRefusal(another(func(o *sandbox.FarnodeOptions) { o.NodeName = name }), "is not farnode's")
	r.kubectl("delete", "node", name)
}
