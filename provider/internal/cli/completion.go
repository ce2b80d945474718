package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/plugin"
)

var shells = []string{"bash", "zsh", "fish", "powershell"}

func defineCompletion(set *pflag.FlagSet, _ []plugin.Plugin) func(context.Context, Streams) error {
	return func(ctx context.Context, streams Streams) error {
		if !slices.Contains(shells, set.Arg(0)) {
			return fmt.Errorf("name a shell: %s", strings.Join(shells, ", "))
		}
		// The script only calls back, so it needs none of the commands.
		tree := &cobra.Command{Use: "farnode"}
		tree.AddCommand(&cobra.Command{Use: "run"})
		return execute(ctx, tree, []string{"completion", set.Arg(0)}, streams)
	}
}

// complete answers a shell's script, or kubectl, in the protocol of cobra, which both speak.
func complete(ctx context.Context, args []string, streams Streams, compiled []plugin.Plugin) error {
	tree := root.asCobra("farnode", compiled)
	tree.CompletionOptions.DisableDefaultCmd = true
	return execute(ctx, tree, args, streams)
}

func execute(ctx context.Context, tree *cobra.Command, args []string, streams Streams) error {
	tree.SetArgs(args)
	tree.SetOut(streams.Out)
	tree.SetErr(streams.Err)
	return tree.ExecuteContext(ctx)
}

func (g group) asCobra(name string, compiled []plugin.Plugin) *cobra.Command {
	tree := &cobra.Command{Use: name, Short: g.summary}
	for name, c := range g.commands {
		if c.group != nil {
			tree.AddCommand(c.group.asCobra(name, compiled))
			continue
		}
		leaf := &cobra.Command{Use: name, Short: c.summary, Run: func(*cobra.Command, []string) {}, ValidArgsFunction: c.complete}
		c.define(leaf.Flags(), compiled)
		for flag, values := range map[string]cobra.CompletionFunc{
			"context": completeContexts, "remote-context": completeContexts, "enabled-plugins": completePlugins, "default-for": completePlugins,
			"output": words("text", "json"), "log-format": words("text", "json"), "log-level": words("debug", "info", "warning", "error"),
			"dry-run": words("all", "host", "remote"),
		} {
			_ = leaf.RegisterFlagCompletionFunc(flag, values) // it fails for a flag that the command lacks
		}
		tree.AddCommand(leaf)
	}
	return tree
}

func words(all ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(all, cobra.ShellCompDirectiveNoFileComp)
}

func typedSoFar(c *cobra.Command) *kubectlFlags {
	f := &kubectlFlags{timeout: 3 * time.Second}
	f.kubeconfig, _ = c.Flags().GetString("kubeconfig")
	f.context, _ = c.Flags().GetString("context")
	return f
}

func completeContexts(c *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return typedSoFar(c).contexts(), cobra.ShellCompDirectiveNoFileComp
}

func completePlugins(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if present, err := catalog.Load(nil, nil); err == nil {
		for _, name := range present.Names() {
			names = append(names, typed[:strings.LastIndex(typed, ",")+1]+name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeNodes(c *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if host, err := typedSoFar(c).host(); err == nil && len(args) == 0 {
		nodes, _ := virtualNodes(c.Context(), host, "") // a shell has no use for an error
		for _, n := range nodes {
			names = append(names, n.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
