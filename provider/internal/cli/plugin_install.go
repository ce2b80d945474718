package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/index"
	"github.com/farnode/farnode/provider/plugin"
)

type pluginInstallOptions struct {
	compiled []plugin.Plugin
	index    *indexFlag
	dir      string
	force    bool
}

func newPluginInstallCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &pluginInstallOptions{compiled: compiled}
	cmd := &cobra.Command{
		Use:     "install NAME[@VERSION]",
		Short:   "Put NAME or NAME@VERSION from an index into a directory, if its sha256 matches.",
		Example: "  farnode plugin install sweep --index examples/plugins/index.yaml --plugin-dir plugins",
		Args:    maxArgs(1),
		RunE:    o.run,
	}
	set := cmd.Flags()
	o.index = addIndexFlag(set)
	set.StringVar(&o.dir, "plugin-dir", "", "`directory` to install into (required)")
	set.BoolVar(&o.force, "force", false, "replace the plugin's file if it has other content")
	return cmd
}

func (o *pluginInstallOptions) run(cmd *cobra.Command, args []string) error {
	wanted := firstArg(args)
	if wanted == "" || o.dir == "" {
		return errors.New("give a plugin's name and --plugin-dir; see farnode plugin install --help")
	}
	available, err := o.index.read(cmd.Context())
	if err != nil {
		return err
	}
	listing, err := available.Find(wanted)
	if err != nil {
		return err
	}
	if listing.Tier == index.BuiltIn {
		return fmt.Errorf("plugin %q comes with farnode, so there is nothing to install; "+
			"farnode plugin list shows whether this release has it", listing.Name)
	}
	data, err := available.Fetch(cmd.Context(), listing)
	if err != nil {
		return err
	}
	entry, err := catalog.Install(catalog.Installation{Dir: o.dir, Name: listing.Name, Data: data, Replace: o.force, Compiled: o.compiled})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "installed %s %s as %s\n%s\n", entry.Name, listing.Version, entry.Source, nextStep(entry))
	return err
}

func nextStep(entry catalog.Entry) string {
	switch entry.Form {
	case catalog.Kind:
		return fmt.Sprintf("give farnode rights to %s on both clusters, and restart it", entry.Definitions[0].Resource)
	case catalog.Sidecar:
		return fmt.Sprintf("run its sidecar at %s, and restart farnode; workloads wait while the sidecar is down", entry.Runtime.GRPC)
	default:
		return "restart farnode to use it"
	}
}
