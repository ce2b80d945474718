package e2e

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTheHostsKubeconfigIsReloadedByLeaderAndStandby(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	dir := credentialsDir{path: t.TempDir()}
	var oldWay *sandbox.Link
	r := playedRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		dir.rig, oldWay = r, r.host.Link(r)
		options.HostKubeconfig = dir.putKubeconfig(oldWay.As(r.hostUser), nil)
	}})
	standby := box.StartFarnode(t, r.options)
	r.awaitStandby(standby)
	r.create("job", "echo started; "+untilStopped)
	parityAwaitOutput(r, "job", "started")
	onNode := routingIn(r, metav1.NamespaceDefault)

	// It has another address and another account.
	next := r.host.ServiceAccount(t, r.namespace, "next")
	r.host.GrantClusterWide(t, next, box.HostRules(r, r.node, "")...)
	dir.putKubeconfig(next, nil)
	for _, f := range []*sandbox.Farnode{r.farnode, standby} {
		sandbox.Eventually(t, func() error {
			return wantThat(strings.Contains(f.Log(), "the host's new kubeconfig is in use"), "the old kubeconfig is in use")
		})
	}
	oldWay.Answer(http.StatusUnauthorized)
	oldWay.Reset()
	sandbox.Eventually(t, func() error {
		policies := r.kubectl("get", "validatingadmissionpolicies", "--selector=farnode.dev/policy-of="+r.node, "-o", "jsonpath={.items[*].spec}")
		return wantThat(strings.Contains(policies, `\"next\"`), "the policies do not name the new account: %s", policies)
	})

	dir.put("kubeconfig", "users: "+next.Token)
	onNode.awaitEvent(r.node, "KubeconfigRejected", "is not a kubeconfig")
	dir.putKubeconfig(next, &clientcmdapi.AuthInfo{Token: "made-up"})
	onNode.awaitEvent(r.node, "KubeconfigRejected", "Unauthorized")
	dir.putKubeconfig(r.remote.Admin(t), nil)
	onNode.awaitEvent(r.node, "KubeconfigRejected", "another cluster")

	r.farnode.Stop()
	r.create("after", "echo served; "+untilStopped)
	parityAwaitOutput(r, "after", "served")
	said := r.farnode.Log() + standby.Log() + onNode.kubectl("get", "events", "--field-selector", "involvedObject.name="+r.node, "-o", "json")
	r.equal("a token in a log or an event", strings.Contains(said, next.Token[strings.LastIndex(next.Token, "."):]), false)
}
