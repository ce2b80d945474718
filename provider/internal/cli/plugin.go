package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/plugin"
)

var pluginCommands = group{
	name: "farnode plugin", summary: "Plugins add kinds, and change or refuse copies.",
	commands: map[string]command{
		"list": {
			summary: "List the plugins that farnode run would find.",
			example: "farnode plugin list --plugin-dir plugins", define: definePluginList,
		},
		"search": {
			summary: "List the plugins of an index, or those that match a word.",
			example: "farnode plugin search ray --index examples/plugins/index.yaml", define: definePluginSearch, operands: 1,
		},
		"install": {
			summary: "Put NAME or NAME@VERSION from an index into a directory, if its sha256 matches.",
			example: "farnode plugin install raycluster --index examples/plugins/index.yaml --plugin-dir plugins", define: definePluginInstall, operands: 1,
		},
		"check": {
			summary: "Check a kind definition against a CRD and a sample, or see that a runtime plugin answers.",
			example: "farnode plugin check plugins/raycluster.yaml --crd crd.yaml --sample cluster.yaml", define: definePluginCheck, operands: 1,
		},
	},
}

func definePluginList(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	files := set.StringArray("config", nil, "config `file`; may be repeated")
	dirs := set.StringArray("plugin-dir", nil, "`directory` of kind definitions and runtime plugins; may be repeated")
	names := set.StringSlice("enabled-plugins", nil, "`plugins` that are on (default: all that are present)")
	return func(_ context.Context, streams Streams) error {
		c, err := config.Load(*files...)
		if err != nil {
			return err
		}
		if c.Compiled = compiled; set.Changed("plugin-dir") {
			c.PluginDirs = *dirs
		}
		if set.Changed("enabled-plugins") {
			c.EnabledPlugins = append([]string{}, *names...)
		}
		enabled, _, err := c.Plugins()
		if err != nil {
			return err
		}
		present, err := catalog.Load(c.PluginDirs, compiled)
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "FORM", "ENABLED", "SOURCE", "KINDS"}}
		for _, entry := range present.Entries(present.Names()) {
			var kinds []string
			for _, d := range entry.Definitions {
				kinds = append(kinds, d.Resource.String()+"/"+d.Resource.Version)
			}
			rows = append(rows, []string{entry.Name, string(entry.Form), fmt.Sprint(slices.Contains(enabled, entry.Name)), entry.Source, strings.Join(kinds, ",")})
		}
		return printTable(streams.Out, rows)
	}
}
