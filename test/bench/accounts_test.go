//go:build bench

package bench

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// home is the namespace whose accounts the fence holds to their nodes.
const home = "farnode"

// equip gives the host one pair of admission policies, as join does for any number of nodes. farnode and the limit both have to pass them.
func (r *rig) equip() {
	r.addNamespace(r.host, home)
	r.host.InstallPolicies(r, playedNode)
	r.remoteAccount = r.equipRemote(r.remote)
	r.limitOnHost = connect(r.host.Cluster, r.hostAccount(playedNode, ""))
	r.awaitFence()
}

func (r *rig) awaitFence() {
	sandbox.Eventually(r, func() error {
		other := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
		_, err := r.limitOnHost.core.CoreV1().Nodes().Create(r.ctx, other, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsInvalid(err) {
			return fmt.Errorf("the fence is not in force: %w", err)
		}
		return nil
	})
}

// equipRemote returns the account that farnode has there.
func (r *rig) equipRemote(s *side) *sandbox.User {
	r.addNamespace(s, home)
	account := s.ServiceAccount(r, home, "farnode")
	s.GrantClusterWide(r, account, box.RemoteRules(r)...)
	return account
}

// hostAccount has the name and the rights that farnode join gives it for a config.
func (r *rig) hostAccount(node, config string) *sandbox.User {
	account := r.host.ServiceAccount(r, home, "farnode-"+node)
	r.host.GrantClusterWide(r, account, box.HostRules(r, node, config)...)
	// The policies let only a pod approve its certificate.
	return r.host.AsPod(r, home, "farnode-"+node, box.Address())
}

func isFarnode(user string) bool { return strings.HasPrefix(user, "system:serviceaccount:"+home+":") }
