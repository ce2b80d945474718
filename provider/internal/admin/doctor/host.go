package doctor

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// hostView is what several checks of the host's own workloads read. Each list is read once, by the first that needs it.
type hostView struct {
	// machines are the Nodes that are not farnode's.
	machines func() ([]*corev1.Node, error)
	// bound are the pods on the node, and unbound those that have no node.
	bound, unbound func() ([]*corev1.Pod, error)
}

func newHostView(ctx context.Context, host *cluster.Host, node string) hostView {
	core := host.Core.CoreV1()
	podsOn := func(node string) func() ([]*corev1.Pod, error) {
		return sync.OnceValues(func() ([]*corev1.Pod, error) {
			return inventory.List[*corev1.Pod](ctx, core.Pods(metav1.NamespaceAll).List, cluster.PodsOn(node))
		})
	}
	listMachines := func(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
		options.LabelSelector = "!" + marks.ClusterLabel
		return core.Nodes().List(ctx, options)
	}
	return hostView{
		machines: sync.OnceValues(func() ([]*corev1.Node, error) { return inventory.List[*corev1.Node](ctx, listMachines, "") }),
		bound:    podsOn(node),
		unbound:  podsOn(""),
	}
}

// cannotLook is for a check that failed to read what is the host's own. Few users may read all of that, so a refusal is no warning.
func cannotLook(err error) []Finding {
	if apierrors.IsForbidden(err) {
		return []Finding{skip("not checked: %v", err)}
	}
	return []Finding{notChecked(err)}
}

// upgradeFix is for a Node that lacks what this release gives it.
const upgradeFix = "upgrade farnode to the release of this command, and see that it runs"

func nameOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
