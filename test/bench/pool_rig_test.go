//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/bench/room"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	poolLabel, poolName = "farnode.dev/pool", "gpus"
	inPool              = "pool: " + poolName + "\n"

	modelLabel = "example.com/model"
)

const gpu corev1.ResourceName = "example.com/gpu"

// startMember returns when the member tells the others of its room. config is further lines of its file.
func (r *rig) startMember(remote *sandbox.User, config string) *sandbox.Farnode {
	f := r.startConfigured(remote.Kubeconfig, inPool+config)
	sandbox.Eventually(r, func() error {
		node, err := r.host.core.CoreV1().Nodes().Get(r.ctx, f.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if member := node.Annotations["farnode.dev/member"]; !strings.Contains(member, `"room"`) || strings.Contains(member, `"starting"`) {
			return fmt.Errorf("member %s publishes %q", f.NodeName, member)
		}
		return nil
	})
	return f
}

// throughPool is the route of workloads that select the pool.
func (r *rig) throughPool(k kind) *route {
	w, selector := r.route(k, r.host, ""), map[string]string{poolLabel: poolName}
	switch template := w.template.(type) {
	case *corev1.Pod:
		template.Spec.NodeSelector = selector
	case *unstructured.Unstructured:
		r.must(unstructured.SetNestedStringMap(template.Object, selector,
			"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "nodeSelector"))
	}
	return w
}

// addMachine adds a played node with GPUs.
func (r *rig) addMachine(s *side, n room.Node) {
	heartbeat, err := player.AddNode(r.ctx, s.core, n.Name)
	r.must(err)
	go func() { r.expect(heartbeat()) }()
	r.fitOut(s, n)
}

// fitOut gives a played node its GPUs, and more of all else than any run asks for.
func (r *rig) fitOut(s *side, n room.Node) {
	size := corev1.ResourceList{
		gpu: *resource.NewQuantity(int64(n.GPUs), resource.DecimalSI), corev1.ResourcePods: resource.MustParse("110"),
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("512Gi"),
	}
	list, err := json.Marshal(size)
	r.must(err)
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}, "status": {"capacity": %[3]s, "allocatable": %[3]s}}`, modelLabel, n.Model, list)
	_, err = s.core.CoreV1().Nodes().Patch(r.ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	r.must(err)
}

// awaitUntainted waits until the cluster's scheduler may use all its nodes.
func (r *rig) awaitUntainted(s *side) {
	sandbox.Eventually(r, func() error {
		nodes, err := s.core.CoreV1().Nodes().List(r.ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if len(node.Spec.Taints) > 0 {
				return fmt.Errorf("node %s has the taints %v", node.Name, node.Spec.Taints)
			}
		}
		return nil
	})
}

// showNodes lets farnode take a remote's size and labels from its nodes. No Role can allow that.
func (r *rig) showNodes(s *side, account *sandbox.User) {
	s.GrantClusterWide(r, account, sandbox.Rule("", "nodes", "list watch"))
}
