//go:build slow

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestWhatFarnodeAskedOnceIsAskedAgain(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	allowNodes := func(r *rig) {
		r.remote.Kubectl(r, "create", "clusterrole", r.node, "--verb=list,watch", "--resource=nodes")
		r.remote.Kubectl(r, "create", "clusterrolebinding", r.node, "--clusterrole", r.node, "--user", r.remoteUser.Name)
		r.Cleanup(func() {
			_ = r.remote.Client.RbacV1().ClusterRoles().Delete(context.Background(), r.node, metav1.DeleteOptions{})
			_ = r.remote.Client.RbacV1().ClusterRoleBindings().Delete(context.Background(), r.node, metav1.DeleteOptions{})
		})
	}
	awaitKnowsCPU := func(r *rig, want bool) {
		r.Helper()
		sandbox.Within(r, time.Minute+sandbox.Timeout/2, func() error {
			return wantThat((r.checkOffer("cpu=none") != nil) == want, "that the node knows the remote's CPUs is not %t", want)
		})
	}
	t.Run("the right to read nodes is given", func(t *testing.T) {
		defer parallelPart(t)()
		r := newRig(t, setup{otherRights: true})
		sandbox.Eventually(t, func() error {
			refused := r.remote.Audit(t, func(e sandbox.AuditEvent) bool { return e.User == r.remoteUser.Name && e.Object.Resource == "nodes" })
			return wantThat(len(refused) > 0, "farnode has not asked for nodes")
		})
		allowNodes(r)
		awaitKnowsCPU(r, true)
	})
	t.Run("the right to read nodes is taken", func(t *testing.T) {
		defer parallelPart(t)()
		r := newRig(t, setup{otherRights: true, before: func(r *rig, _ *sandbox.FarnodeOptions) { allowNodes(r) }})
		awaitKnowsCPU(r, true)
		r.remote.Kubectl(t, "delete", "clusterrolebinding", r.node)
		awaitKnowsCPU(r, false)
	})
	t.Run("the host is upgraded", func(t *testing.T) {
		defer parallelPart(t)()
		var link *sandbox.Link
		r := newRig(t, setup{before: linkToHost(&link)})
		link.Hook(func(e *sandbox.Exchange) {
			if e.Request.URL.Path == "/version" {
				e.Reply(`{"gitVersion": "v1.99.0"}`)
			}
		})
		link.Reset()
		sandbox.Eventually(t, func() error {
			shown := r.kubectl("get", "node", r.node, "-o", "jsonpath={.status.nodeInfo.kubeletVersion}")
			return wantThat(strings.HasPrefix(shown, "v1.99.0"), "the node shows %s", shown)
		})
	})
}
