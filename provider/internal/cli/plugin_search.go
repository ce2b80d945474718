package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

type pluginSearchOptions struct{ index *indexFlag }

func newPluginSearchCommand() *cobra.Command {
	o := &pluginSearchOptions{}
	cmd := &cobra.Command{
		Use:     "search [WORD]",
		Short:   "List the plugins of an index, or those that match a word.",
		Example: "  farnode plugin search sweep --index examples/plugins/index.yaml",
		Args:    maxArgs(1),
		RunE:    o.run,
	}
	o.index = addIndexFlag(cmd.Flags())
	return cmd
}

func (o *pluginSearchOptions) run(cmd *cobra.Command, args []string) error {
	available, err := o.index.read(cmd.Context())
	if err != nil {
		return err
	}
	matches := available.Search(firstArg(args))
	if len(matches) == 0 {
		return fmt.Errorf("no plugin of the index matches %q", firstArg(args))
	}
	rows := [][]string{{"NAME", "VERSION", "TIER", "DESCRIPTION"}}
	for _, l := range matches {
		rows = append(rows, []string{l.Name, l.Version, string(l.Tier), l.Description})
	}
	return printTable(cmd.OutOrStdout(), rows)
}
