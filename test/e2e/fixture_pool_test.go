package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const gpuResource = "nvidia.com/gpu"

// newPool starts a farnode for each setup, and waits until they plan together. They share a host namespace,
// which is also the pool's name, and each has a namespace of its own on east.
func newPool(t *testing.T, setups ...setup) (members []*rig) {
	t.Helper()
	host := box.Cluster(t, "host")
	host.InstallCRDs(t, sandbox.TFJob)
	box.Cluster(t, "east").InstallCRDs(t, sandbox.TFJob)
	namespace := sandbox.Namespace(t, host)
	for _, s := range setups {
		s.namespace, s.flags = namespace, append(s.flags, "--pool", namespace)
		members = append(members, newRig(t, s))
	}
	for _, member := range members {
		member.awaitPublished("its room", func(text string) bool { return text != "" && !strings.Contains(text, "starting") })
	}
	return members
}

func (r *rig) awaitPublished(what string, check func(annotation string) bool) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		text := node.Annotations["farnode.dev/member"]
		return wantThat(check(text), "node %s does not publish %s: %s", r.node, what, text)
	})
}

// awaitFreeGPUs waits until the pool can see them.
func (r *rig) awaitFreeGPUs(count int) {
	r.Helper()
	r.awaitPublished(fmt.Sprint(count, " free GPUs"), func(text string) bool {
		var member struct {
			Room map[string][]struct {
				Resource string
				Free     int
			}
		}
		_ = json.Unmarshal([]byte(text), &member) // Without any, the check fails below.
		for _, limit := range member.Room[""] {
			if limit.Resource == gpuResource {
				return limit.Free == count
			}
		}
		return false
	})
}

// inPool is for a member from newPool.
func (r *rig) inPool(p *corev1.Pod) {
	p.Spec.NodeSelector = map[string]string{"farnode.dev/pool": r.namespace}
}

func alsoSelecting(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.NodeSelector[key] = value }
}

// gpuJob returns a TFJob whose workers take a GPU each. fields go into its spec.
func gpuJob(name, selector string, workers int, fields string) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: %s}, spec: {tfReplicaSpecs: {Worker: {replicas: %d,
  template: {spec: {nodeSelector: {%s}, containers: [{name: tensorflow, image: none, resources: {limits: {%s: 1}}}]}}}}, %s}}`,
		name, workers, selector, gpuResource, fields)
}

// awaitWaiting waits until a pod's status gives a reason, with all of some words.
func (r *rig) awaitWaiting(name, reason string, words ...string) *corev1.Pod {
	r.Helper()
	return r.awaitPod(name, func(p *corev1.Pod) bool { return p.Status.Reason == reason && containsAll(p.Status.Message, words) })
}

func containsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func (r *rig) deletePods(names ...string) {
	r.Helper()
	for _, name := range names {
		r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), name, metav1.DeleteOptions{}))
	}
	for _, name := range names {
		awaitGone(r, r.hostPod, name)
	}
}

// podCreations counts the copies of a pod that the node has ever made.
func (r *rig) podCreations(name string) int {
	r.Helper()
	writes := routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "pods", name)
	return strings.Count(strings.Join(writes, " "), "create")
}

// as returns the same member for another's subtest.
func (r *rig) as(current *rig) *rig {
	member := *r
	member.T = current.T
	return &member
}

// cordon returns when the node's farnode has seen it.
func (r *rig) cordon() {
	r.Helper()
	r.kubectl("cordon", r.node)
	sandbox.Eventually(r, func() error {
		lease, err := r.host.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(r.Context(), "farnode-"+r.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return wantThat(strings.Contains(lease.Annotations["farnode.dev/cordon"], "unschedulable"), "farnode has not seen the cordon")
	})
}

// turnTimeout is how long a member has for its turn, which a busy machine can use up.
const turnTimeout = 2500 * time.Millisecond

// submitFor creates a pod that this member must take, although another could. It tries again only if the member was out of time.
func (r *rig) submitFor(name string, submit func()) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		began := time.Now()
		submit()
		record := r.awaitPod(name, func(p *corev1.Pod) bool {
			return strings.Contains(p.Annotations["farnode.dev/record"], `"copy"`)
		}).Annotations["farnode.dev/record"]
		if strings.Contains(record, `"node":"`+r.node+`"`) {
			return nil
		}
		if time.Since(began) < turnTimeout {
			r.Fatalf("%s has not gone to %s: %s", name, r.node, record)
		}
		r.deletePods(name)
		return fmt.Errorf("%s was too slow for %s", r.node, name)
	})
}
