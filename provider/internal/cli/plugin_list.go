package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/plugin"
)

type pluginListOptions struct {
	compiled    []plugin.Plugin
	configFiles []string
	dirs        []string
	enabled     []string
}

func newPluginListCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &pluginListOptions{compiled: compiled}
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the plugins that farnode run would find.",
		Example: "  farnode plugin list --plugin-dir plugins",
		Args:    maxArgs(0),
		RunE:    o.run,
	}
	set := cmd.Flags()
	set.StringArrayVar(&o.configFiles, "config", nil, "config `file`; may be repeated")
	set.StringArrayVar(&o.dirs, "plugin-dir", nil, "`directory` of kind definitions and runtime plugins; may be repeated")
	set.StringSliceVar(&o.enabled, "enabled-plugins", nil, "`plugins` that are on (default: all that are present)")
	return cmd
}

func (o *pluginListOptions) run(cmd *cobra.Command, _ []string) error {
	c, err := config.Load(o.configFiles...)
	if err != nil {
		return err
	}
	c.Compiled = o.compiled
	if cmd.Flags().Changed("plugin-dir") {
		c.PluginDirs = o.dirs
	}
	if cmd.Flags().Changed("enabled-plugins") {
		c.EnabledPlugins = append([]string{}, o.enabled...) // Nil would enable all.
	}
	resolved, err := c.Resolve()
	if err != nil {
		return err
	}
	enabled, _, err := resolved.Plugins()
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "FORM", "ENABLED", "SOURCE", "KINDS"}}
	for _, entry := range resolved.Catalog.Entries(resolved.Catalog.Names()) {
		isEnabled := strconv.FormatBool(slices.Contains(enabled, entry.Name))
		rows = append(rows, []string{entry.Name, string(entry.Form), isEnabled, entry.Source, kindsCell(entry)})
	}
	return printTable(cmd.OutOrStdout(), rows)
}

func kindsCell(entry catalog.Entry) string {
	var kinds []string
	for _, d := range entry.Definitions {
		kinds = append(kinds, d.Resource.String()+"/"+d.Resource.Version)
	}
	return strings.Join(kinds, ",")
}
