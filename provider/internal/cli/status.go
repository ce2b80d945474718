package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/plugin"
)

const statusExample = `  farnode status
  farnode status east -o json`

// statusReport is what -o json prints. It has workloads only for one cluster.
type statusReport struct {
	Clusters  []inventory.Cluster  `json:"clusters"`
	Workloads []inventory.Workload `json:"workloads,omitzero"`
}

type statusOptions struct {
	compiled []plugin.Plugin
	kubectl  *kubectlFlags
	output   *outputFlag
	// defaults is the default config. It is resolved when the first node needs it.
	defaults func() (config.Resolved, error)
}

func newStatusCommand(compiled []plugin.Plugin) *cobra.Command {
	defaults := config.Default()
	o := &statusOptions{compiled: compiled, defaults: sync.OnceValues(defaults.Resolve)}
	cmd := &cobra.Command{
		Use:               "status [NAME]",
		Short:             "List the clusters, or the workloads of the node NAME and why any waits.",
		Example:           statusExample,
		Args:              maxArgs(1),
		ValidArgsFunction: completeNodes,
		RunE:              o.run,
	}
	o.output = addOutputFlag(cmd.Flags())
	o.kubectl = addKubectlFlags(cmd.Flags())
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, args []string) error {
	asJSON, err := o.output.isJSON()
	if err != nil {
		return err
	}
	host, err := o.kubectl.host()
	if err != nil {
		return err
	}
	nodes, err := listVirtualNodes(cmd.Context(), host)
	if err != nil {
		return err
	}
	if nodes, err = selectNodes(nodes, firstArg(args)); err != nil {
		return err
	}
	report, err := o.report(cmd.Context(), host, nodes, len(args) > 0)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), report)
	}
	return report.print(cmd.OutOrStdout())
}

func (o *statusOptions) report(ctx context.Context, host *cluster.Host, nodes []corev1.Node, withWorkloads bool) (statusReport, error) {
	all := inventory.New(host)
	report := statusReport{Clusters: []inventory.Cluster{}}
	for _, n := range nodes {
		settings, known, err := o.settingsOf(ctx, host, &n)
		if err != nil {
			return statusReport{}, err
		}
		former := settings.Former(marks.InUseOf(&n))
		summary, workloads, err := all.Summary(ctx, &n, &settings.Config, settings.Definitions, former.Definitions)
		if err != nil {
			return statusReport{}, err
		}
		if known {
			summary.FormerPlugins = former.Plugins()
			// A namespace can be former and need no rule of its own, as when the config now covers the whole remote.
			for _, namespace := range inuse.FormerNamespaces(marks.InUseOf(&n), settings.Config.Remote) {
				summary.FormerNamespaces = append(summary.FormerNamespaces, namespace.Name)
			}
		}
		report.Clusters = append(report.Clusters, summary)
		if withWorkloads {
			report.Workloads = append([]inventory.Workload{}, workloads...) // JSON shows an empty list, but leaves nil out.
			if err := all.Explain(ctx, report.Workloads); err != nil {
				return statusReport{}, err
			}
		}
	}
	return report, nil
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
		return nil, fmt.Errorf("the host has no farnode node %q; %s", name, spelling.Hint(name, names))
	}
}

func nodeNames(nodes []corev1.Node) []string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// settingsOf falls back on the defaults and the node's labels, for a farnode outside the host or a user who may not read its config.
func (o *statusOptions) settingsOf(ctx context.Context, host *cluster.Host, n *corev1.Node) (s install.Settings, known bool, err error) {
	namespace := o.kubectl.namespace
	if found, err := install.NamespaceOf(ctx, host, "", n.Name); err == nil && namespace == "" {
		namespace = found
	}
	installed, err := install.Find(ctx, host, cmp.Or(namespace, install.DefaultNamespace), n.Name, o.compiled)
	if err != nil && !apierrors.IsForbidden(err) {
		return s, false, err
	}
	if installed != nil && installed.ConfigErr == nil {
		return installed.Settings, true, nil
	}
	resolved, err := o.defaults()
	if err != nil {
		return s, false, err
	}
	resolved.NodeName = n.Name
	resolved.Pool = n.Labels[marks.PoolLabel]
	return install.SettingsWithoutFiles(resolved), false, nil
}
