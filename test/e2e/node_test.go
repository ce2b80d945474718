package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTheNodeIsRegisteredAndKept(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{config: "pool: gpu\ncapacity: {cpu: 64, example.com/tpu: 2}\n"})
	r.awaitCondition(corev1.NodeReady, corev1.ConditionTrue)
	node, err := r.hostNode()
	r.must(err)
	r.equal("labels", []string{node.Labels["farnode.dev/cluster"], node.Labels["farnode.dev/pool"], node.Labels["type"]},
		[]string{r.node, "gpu", "virtual-kubelet"})
	r.equal("capacity", []any{node.Status.Capacity.Cpu(), node.Status.Capacity.Name("example.com/tpu", "")}, "[64 2]")
	r.equal("what the host's scheduler and autoscalers see", []any{node.Status.Allocatable.Cpu(), node.Status.Allocatable.Pods()}, "[16 0]")
	r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule")

	lease := func() string {
		found, _ := r.host.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), r.node, metav1.GetOptions{})
		return found.ResourceVersion
	}
	sandbox.Eventually(t, func() error { return wantThat(lease() != "", "the node has no lease") })
	first := lease()
	sandbox.Eventually(t, func() error { return wantThat(lease() != first, "the lease is not renewed") })

	for path, want := range map[string]string{
		"/healthz": "ok", "/readyz": "ok", "/metrics": fmt.Sprintf("farnode_remote_reachable{cluster=%q} 1", r.node),
	} {
		if code, body := r.fetch(http.DefaultClient, "http://"+r.farnode.MetricsAddress+path, ""); code != http.StatusOK ||
			!strings.Contains(body, want) {
			t.Errorf("%s answers %d %q, want %q", path, code, body, want)
		}
	}

	r.kubectl("delete", "node", r.node, "--wait=false")
	sandbox.Eventually(t, func() error {
		again, err := r.hostNode()
		return wantThat(err == nil && again.UID != node.UID, "the deleted node has not come back")
	})
	r.awaitTaints("virtual-kubelet.io/provider=farnode:NoSchedule")
	r.equal("exit code after SIGTERM", r.farnode.Stop(), 0)
}

func TestARemoteThatIsDownAtTheStartIsNotFatal(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{noWait: true, before: func(r *rig, _ *sandbox.FarnodeOptions) { r.link.Refuse() }})
	r.equal("reason", r.awaitCondition("RemoteReachable", corev1.ConditionFalse).Reason, "ConnectionRefused")
	r.awaitCondition(corev1.NodeReady, corev1.ConditionTrue)
	r.create("early", "true")
	r.awaitEvent("early", "RemoteUnreachable", "cannot be reached")
	r.link.Mend()
	r.awaitCopy("early")
}

func (r *rig) awaitTaints(want ...string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		var got []string
		for _, taint := range node.Spec.Taints {
			got = append(got, taint.ToString())
		}
		return wantThat(sets.New(got...).Equal(sets.New(want...)), "the taints are %v, want %v", got, want)
	})
}
