// Package doctor looks for all that keeps a node from working, and says how to mend each.
// It changes nothing, but for the pod of a probe.
//
// checks.go lists the checks. Each has a file, check_NAME.go, with a function that reads the clusters
// and a pure one, judgeNAME, that turns what was read into a Finding. The test beside it is a table for that one.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Doctor examines one node.
type Doctor struct {
	*install.Target
	// Probe is nil unless a real pod is to be run.
	Probe *Probe
	Trial Trial
	// Report hears the findings of each check as it ends.
	Report func(Finding)

	// node is nil if the host has none.
	node *corev1.Node
	view hostView
	// served returns the host's namespaces that may use the node.
	served func() ([]string, error)

	// The rest is what checks leave for later ones.

	// sawPods says that the node is installed, and that the user may read its pods.
	sawPods bool
	pods    []corev1.Pod
	// attempt is the outcome of a request with farnode's credentials.
	attempt remoteAttempt
	// remote is nil unless it has accepted farnode's credentials.
	remote *cluster.Remote
	// remoteKinds are the enabled kinds that the remote serves.
	remoteKinds []*kinds.Definition
	// runsJobs says that the host serves one of them too.
	runsJobs bool
	// listed are the host's Services that network.hostServices lists.
	listed []corev1.Service
	// acceptedCopy is that of an ordinary pod, if the remote has taken one in a dry run.
	acceptedCopy *corev1.Pod
}

// Run makes every check that can be made. Its error says that there is no such node.
func (d *Doctor) Run(ctx context.Context) (err error) {
	if d.node, err = inventory.Node(ctx, d.Host, d.Owner.Node); err != nil {
		return err
	}
	known := d.node != nil || d.Installed != nil || d.GivenKubeconfig != nil
	if !known {
		return fmt.Errorf("the host has no node %q, and no farnode for it in namespace %q; "+
			"farnode status lists the nodes, and farnode join adds one", d.Owner.Node, d.Namespace)
	}
	d.view = newHostView(ctx, d.Host, d.Owner.Node)
	d.served = sync.OnceValues(func() ([]string, error) { return d.readServed(ctx) })
	for _, c := range checks {
		lacksConfig, lacksNode := c.needsConfig && d.ConfigUnknown, c.needsNode && d.node == nil
		if lacksConfig || lacksNode {
			continue
		}
		for _, finding := range c.run(ctx, d) {
			finding.Check = cmp.Or(finding.Check, c.name)
			d.Report(finding)
		}
	}
	return ctx.Err()
}

// installer is how the node was installed, and so how a fix is applied.
type installer struct{ node, helmRelease string }

func (d *Doctor) installer() installer { return installer{d.Owner.Node, d.HelmRelease()} }

// again is the way to apply the installation again, with some flags if that is join.
func (i installer) again(flags string) string {
	if i.helmRelease != "" {
		return "helm upgrade of the release " + i.helmRelease
	}
	return "farnode join " + i.node + flags
}
