package untaken

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

// freshTime is how old a view may be by which a workload is found to have no node. It is well under settleTime.
const freshTime = 2 * time.Second

// view is the host's virtual nodes at one moment. They are listed on demand, since a pool's change several times a second.
type view struct {
	nodes  []untaken.Node
	readAt time.Time
	// namespaces holds the labels of those that have been asked for since.
	namespaces map[string]labels.Set
}

// explain returns nil if some node looks after a workload.
func (c *Controller) explain(ctx context.Context, ask untaken.Ask) (*fault.Fault, error) {
	age := time.Since(c.view.readAt)
	if age < recheckTime && untaken.AnyLooksAfter(ask, c.view.nodes) {
		return nil, nil
	}
	if age > freshTime {
		if err := c.readView(ctx); err != nil {
			return nil, err
		}
	}
	var readErr error
	why := untaken.Explain(ask, c.view.nodes, func(n untaken.Node) bool {
		admits, err := n.Admits(ctx, ask.Object.Namespace, c.namespaceLabels)
		readErr = cmp.Or(readErr, err)
		return admits
	})
	return why, readErr
}

func (c *Controller) readView(ctx context.Context) error {
	list, err := c.options.Host.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: marks.ClusterLabel, ResourceVersion: "0"})
	if err != nil {
		return fmt.Errorf("listing the virtual nodes on the host: %w", err)
	}
	c.view = view{nodes: untaken.NodesOf(list.Items), readAt: time.Now(), namespaces: map[string]labels.Set{}}
	for i, n := range c.view.nodes {
		// This node's own Node may still be that of its last term.
		if n.Name == c.options.Config.NodeName {
			c.view.nodes[i] = untaken.Node{Name: n.Name, Offer: c.Offer(), Publishes: true}
		}
	}
	return nil
}

func (c *Controller) namespaceLabels(ctx context.Context, name string) (labels.Set, error) {
	if set, known := c.view.namespaces[name]; known {
		return set, nil
	}
	set, err := c.options.NamespaceLabels(ctx, name)
	if err == nil {
		c.view.namespaces[name] = set
	}
	return set, err
}
