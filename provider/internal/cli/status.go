package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/plugin"
)

const statusExample = `  farnode status
  farnode status -n team-a
  farnode status east -o json
  farnode status --pool gpus`

var statusFormats = []string{"text", "json", "yaml"}

// statusReport is what -o json prints. It has Waiting and Volumes only for one node, and Pools otherwise.
type statusReport struct {
	// Namespace is the only one whose work is listed. Clusters and the members of Pools are for all namespaces.
	Namespace string `json:"namespace,omitempty"`
	// Clusters is nil if the user may not list Nodes.
	Clusters  []inventory.Cluster  `json:"clusters,omitzero"`
	Workloads []inventory.Workload `json:"workloads"`
	// Unattended ask for a virtual node, and are the work of none.
	Unattended []inventory.Workload `json:"unattended,omitempty"`
	Waiting    []inventory.Waiter   `json:"waiting,omitzero"`
	Volumes    []inventory.Volume   `json:"volumes,omitzero"`
	Pools      []inventory.Pool     `json:"pools,omitzero"`
	Warnings   []inventory.Warning  `json:"warnings,omitempty"`
	Unseen     []inventory.Unseen   `json:"unseen,omitempty"`

	// isOverview says that the tables show only the start of each list, and no work that is well.
	isOverview bool
	// now is by the host's clock, as the times of its objects are.
	now time.Time
}

type statusOptions struct {
	compiled                       []plugin.Plugin
	kubectl                        *kubectlFlags
	format, pool, installNamespace string
	allNamespaces                  bool
	// defaults is the default config. It is resolved when it is first needed.
	defaults func() (config.Resolved, error)
}

func newStatusCommand(compiled []plugin.Plugin) *cobra.Command {
	defaults := config.Default()
	o := &statusOptions{compiled: compiled, defaults: sync.OnceValues(defaults.Resolve)}
	cmd := &cobra.Command{
		Use:               "status [NAME]",
		Short:             "List the clusters, the pools and their work, or those of NAME, and say what is wrong.",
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
	cmd.Flags().Lookup("namespace").Usage = "list only the work of this `namespace` (default: all, or your context's if you may not see all)"
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list all the work of every namespace, whatever --namespace says")
	cmd.Flags().StringVar(&o.installNamespace, "install-namespace", "", "`namespace` of farnode's own pods (default: where they are, or farnode)")
	return cmd
}

func (o *statusOptions) check(args []string) error {
	if !slices.Contains(statusFormats, o.format) {
		return fmt.Errorf("--output: %q is not text, json or yaml", o.format)
	}
	if o.pool != "" && len(args) > 0 {
		return errors.New("give a NAME or --pool, not both")
	}
	for _, given := range [][2]string{{"--namespace", o.kubectl.namespace}, {"--install-namespace", o.installNamespace}} {
		if problems := validation.IsDNS1123Label(given[1]); given[1] != "" && len(problems) > 0 {
			return fmt.Errorf("%s: %q cannot be a namespace: %s", given[0], given[1], strings.Join(problems, "; "))
		}
	}
	return nil
}

// namespaces returns the one that the user has asked for, and the one to read if all are closed. Each may be empty.
func (o *statusOptions) namespaces() (asked, fallback string) {
	switch {
	case o.allNamespaces:
		return "", ""
	case o.kubectl.namespace != "":
		return o.kubectl.namespace, o.kubectl.namespace
	default:
		return "", o.kubectl.workingNamespace()
	}
}

func (o *statusOptions) run(cmd *cobra.Command, args []string) error {
	if err := o.check(args); err != nil {
		return err
	}
	host, err := o.kubectl.host()
	if err != nil {
		return err
	}
	asked, fallback := o.namespaces()
	survey := &statusSurvey{statusOptions: o, host: host, inventory: inventory.NewPartial(host, fallback), installations: map[string]*installation{}}
	report, err := survey.report(cmd.Context(), firstArg(args), asked)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; name a namespace of yours with -n", err)
	}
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
