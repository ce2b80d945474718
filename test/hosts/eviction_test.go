//go:build hosts

package hosts

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// When no node is Ready, the controller manager takes the fault for its own and evicts nothing. The virtual node must not hide that.
func TestTheHostEvictsNothingWhenAllItsMachinesFailAtOnce(t *testing.T) {
	t.Parallel()
	machines := []machine{{name: "machine-1"}, {name: "machine-2"}}
	h := newHost(t, machines...)
	h.join()
	// The controller looks every 5 s. A taint that it adds after seeing only the first failure is gone within these 10.
	for _, m := range machines {
		h.cluster.Apply(t, h.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, spec: {nodeName: %[1]s,
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}],
  containers: [{name: main, image: app}]}}`, m.name))
	}
	for _, m := range machines {
		h.setReady(m.name, corev1.ConditionFalse)
	}
	sandbox.Consistently(t, 20*time.Second, func() error {
		for _, m := range machines {
			pod, err := h.cluster.Client.CoreV1().Pods(h.namespace).Get(t.Context(), m.name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("the host has evicted the pod on %s", m.name)
			}
		}
		return nil
	})

	// It was the guard that held them: with one machine back, the other's pods have to go.
	h.setReady("machine-1", corev1.ConditionTrue)
	h.awaitTaint("machine-2", corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute)
}
