package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/plugins/index"
	"github.com/farnode/farnode/provider/plugin"
)

func newPluginCommand(compiled []plugin.Plugin) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "List, search, install and check plugins.",
		Long:  "Plugins add kinds, and change or refuse copies.",
	}
	addSubcommands(cmd,
		newPluginListCommand(compiled),
		newPluginSearchCommand(),
		newPluginInstallCommand(compiled),
		newPluginCheckCommand(),
	)
	return cmd
}

// indexFlag is --index, which search and install share.
type indexFlag struct{ location string }

func addIndexFlag(set *pflag.FlagSet) *indexFlag {
	f := &indexFlag{}
	set.StringVar(&f.location, "index", "", "`path or URL` of the index (required)")
	return f
}

func (f *indexFlag) read(ctx context.Context) (*index.Index, error) {
	if f.location == "" {
		return nil, errors.New("--index is required; farnode's source has one, examples/plugins/index.yaml")
	}
	return index.Read(ctx, f.location)
}
