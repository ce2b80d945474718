package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/plugin"
)

const statusExample = `  farnode status
  farnode status east -o json
  farnode status --pool gpus`

var statusFormats = []string{"text", "json", "yaml"}

// statusReport is what -o json prints. It has Workloads, Waiting and Volumes only for one node, and Pools otherwise.
type statusReport struct {
	Clusters  []inventory.Cluster  `json:"clusters"`
	Workloads []inventory.Workload `json:"workloads,omitzero"`
	Waiting   []inventory.Waiter   `json:"waiting,omitzero"`
	Volumes   []inventory.Volume   `json:"volumes,omitzero"`
	Pools     []inventory.Pool     `json:"pools,omitzero"`

	isOverview bool
}

type statusOptions struct {
	compiled     []plugin.Plugin
	kubectl      *kubectlFlags
	format, pool string
	// defaults is the default config. It is resolved when the first node needs it.
	defaults func() (config.Resolved, error)
}

func newStatusCommand(compiled []plugin.Plugin) *cobra.Command {
	defaults := config.Default()
	o := &statusOptions{compiled: compiled, defaults: sync.OnceValues(defaults.Resolve)}
	cmd := &cobra.Command{
		Use:               "status [NAME]",
		Short:             "List the clusters and pools, or the work of the node or pool NAME and why any waits.",
		Example:           statusExample,
		Args:              maxArgs(1),
		ValidArgsFunction: completeNodesAndPools,
		RunE:              o.run,
	}
	cmd.Flags().StringVarP(&o.format, "output", "o", "text", "`format`: text, json or yaml")
	cmd.Flags().StringVar(&o.pool, "pool", "", "show the pool of this `name`, even if a node has the same")
	// The first to be registered counts, and these come before completeFlagValues.
	_ = cmd.RegisterFlagCompletionFunc("output", completeWords(statusFormats...))
	o.kubectl = addKubectlFlags(cmd.Flags())
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, args []string) error {
	if !slices.Contains(statusFormats, o.format) {
		return fmt.Errorf("--output: %q is not text, json or yaml", o.format)
	}
	if o.pool != "" && len(args) > 0 {
		return errors.New("give a NAME or --pool, not both")
	}
	host, err := o.kubectl.host()
	if err != nil {
		return err
	}
	nodes, err := listVirtualNodes(cmd.Context(), host)
	if err != nil {
		return err
	}
	nodes, view, err := selectView(nodes, firstArg(args), o.pool)
	if err != nil {
		return err
	}
	report, err := o.report(cmd.Context(), host, nodes, view)
	if err != nil {
		return err
	}
	switch o.format {
	case "json":
		return printJSON(cmd.OutOrStdout(), report)
	case "yaml":
		return printAsYAML(cmd.OutOrStdout(), report)
	default:
		return report.print(cmd.OutOrStdout())
	}
}

func (o *statusOptions) report(ctx context.Context, host *cluster.Host, nodes []corev1.Node, view statusView) (statusReport, error) {
	all, members := inventory.New(host), map[string][]inventory.Surveyed{}
	report := statusReport{Clusters: []inventory.Cluster{}, isOverview: view == viewOfAll}
	for _, n := range nodes {
		found, err := o.survey(ctx, host, all, &n)
		if err != nil {
			return report, err
		}
		report.Clusters = append(report.Clusters, found.Summary)
		members[found.Summary.Pool] = append(members[found.Summary.Pool], found)
		if view == viewOfNode {
			report.Workloads = append([]inventory.Workload{}, found.Workloads...) // JSON shows an empty list, but leaves nil out.
			if err := all.Explain(ctx, report.Workloads); err != nil {
				return report, err
			}
			// Few users may read volumes, which have no namespace.
			if report.Volumes, err = all.Volumes(ctx, n.Name); err != nil && !apierrors.IsForbidden(err) {
				return report, err
			}
			report.Waiting, err = all.Line(ctx, found.Workloads)
			return report, err
		}
	}
	for _, name := range poolNames(nodes) {
		summary, err := all.Pool(ctx, name, members[name])
		if err != nil {
			return report, err
		}
		report.Pools = append(report.Pools, summary)
	}
	return report, nil
}

func (o *statusOptions) survey(ctx context.Context, host *cluster.Host, all *inventory.Inventory, n *corev1.Node) (inventory.Surveyed, error) {
	settings, known, err := o.settingsOf(ctx, host, n)
	if err != nil {
		return inventory.Surveyed{}, err
	}
	former := settings.Former(marks.InUseOf(n))
	summary, workloads, err := all.Summary(ctx, n, &settings.Config, settings.Definitions, former.Definitions)
	if known {
		summary.FormerPlugins = former.Plugins()
		// A namespace can be former and need no rule of its own, as when the config now covers the whole remote.
		for _, namespace := range inuse.FormerNamespaces(marks.InUseOf(n), settings.Config.Remote) {
			summary.FormerNamespaces = append(summary.FormerNamespaces, namespace.Name)
		}
	}
	return inventory.Surveyed{Node: n, Definitions: settings.Definitions, Summary: summary, Workloads: workloads}, err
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
