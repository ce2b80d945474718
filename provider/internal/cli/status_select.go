package cli

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/marks"
)

// statusView is what status has been asked about.
type statusView int

const (
	viewOfAll statusView = iota
	viewOfPool
	viewOfNode
)

// selectView takes name for a pool's only if no node has it. pool is the value of --pool.
func selectView(nodes []corev1.Node, name, pool string) ([]corev1.Node, statusView, error) {
	pools := poolNames(nodes)
	if slices.Contains(pools, name) && !slices.Contains(nodeNames(nodes), name) {
		pool = name
	}
	switch {
	case slices.Contains(pools, pool):
		isOutside := func(n corev1.Node) bool { return n.Labels[marks.PoolLabel] != pool }
		return slices.DeleteFunc(slices.Clone(nodes), isOutside), viewOfPool, nil
	case pool != "" && len(pools) == 0:
		return nil, viewOfPool, fmt.Errorf("the host has no pool %q, nor any other; farnode join --pool puts a node in one", pool)
	case pool != "":
		return nil, viewOfPool, fmt.Errorf("the host has no pool %q; %s", pool, spelling.Hint(pool, pools))
	case name == "":
		return nodes, viewOfAll, nil
	default:
		selected, err := selectNodes(nodes, name)
		return selected, viewOfNode, err
	}
}

// poolNames are sorted.
func poolNames(nodes []corev1.Node) []string {
	names := sets.New[string]()
	for _, n := range nodes {
		names.Insert(n.Labels[marks.PoolLabel])
	}
	return sets.List(names.Delete(""))
}

func listVirtualNodes(ctx context.Context, host *cluster.Host) ([]corev1.Node, error) {
	list, err := host.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: marks.ClusterLabel})
	if err != nil {
		return nil, fmt.Errorf("listing nodes on the host: %w", err)
	}
	return list.Items, nil
}

// selectNodes returns the node of that name, or all of them for an empty name.
func selectNodes(nodes []corev1.Node, name string) ([]corev1.Node, error) {
	names := nodeNames(nodes)
	switch i := slices.Index(names, name); {
	case name == "":
		return nodes, nil
	case i >= 0:
		return nodes[i : i+1], nil
	case len(nodes) == 0:
		return nil, fmt.Errorf("the host has no farnode node; farnode doctor %s says why, if it was joined", name)
	default:
		return nil, fmt.Errorf("the host has no farnode node or pool %q; %s", name, spelling.Hint(name, append(names, poolNames(nodes)...)))
	}
}

func nodeNames(nodes []corev1.Node) []string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}
