//go:build hosts

package hosts

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// dnsParams are those of Kubernetes' own add-on, which GKE runs.
const dnsParams = `{"linear":{"coresPerReplica":256,"nodesPerReplica":16,
  "preventSinglePointFailure":true,"includeUnschedulableNodes":true}}`

func TestAJoinAddsNoDNSPods(t *testing.T) {
	t.Parallel()
	for name, quota := range map[string]string{"a remote of unknown size": "pods: 1000", "a large remote": "requests.cpu: 5000"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, machine{name: "machine-1"}, machine{name: "machine-2"})
			h.cluster.Apply(t, h.namespace, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}, spec: {paused: true,
  selector: {matchLabels: {app: dns}}, template: {metadata: {labels: {app: dns}}, spec: {containers: [{name: main, image: dns}]}}}}`)
			h.cluster.StartProportionalAutoscaler(t, h.namespace, "dns", dnsParams)
			h.awaitDNSReplicas(2)

			h.remote.Apply(t, h.remoteNamespace, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, spec: {hard: {`+quota+`}}}`)
			h.join()
			// Its answer to a machine that comes after the join shows that it has seen the join too. 608 cores call for 3.
			h.addMachine(machine{name: "machine-3", cpus: 600})
			h.awaitDNSReplicas(3)
		})
	}
}

func (h *host) awaitDNSReplicas(want int32) {
	h.Helper()
	sandbox.Eventually(h, func() error {
		scale, err := h.cluster.Client.AppsV1().Deployments(h.namespace).GetScale(h.Context(), "dns", metav1.GetOptions{})
		if err == nil && scale.Spec.Replicas != want {
			err = fmt.Errorf("the host has %d DNS pods, and its machines call for %d", scale.Spec.Replicas, want)
		}
		return err
	})
}
