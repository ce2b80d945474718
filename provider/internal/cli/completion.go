package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

// completionTimeout bounds a request that somebody waits for at a prompt.
const completionTimeout = 3 * time.Second

func newCompletionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:               "completion SHELL",
		Short:             "Print the completion script for bash, zsh, fish or powershell.",
		Example:           "  source <(farnode completion bash)",
		Args:              maxArgs(1),
		ValidArgsFunction: completeWords(shells...),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch firstArg(args) {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			default:
				return fmt.Errorf("name a shell: %s", strings.Join(shells, ", "))
			}
		},
	}
}

// completeFlagValues offers a flag the same values in every command that has it.
func completeFlagValues(cmd *cobra.Command) {
	completions := map[string]cobra.CompletionFunc{
		"context":         completeContexts,
		"remote-context":  completeContexts,
		"enabled-plugins": completePlugins,
		"default-for":     completePlugins,
		"output":          completeWords("text", "json"),
		"log-format":      completeWords("text", "json"),
		"log-level":       completeWords("debug", "info", "warning", "error"),
		"dry-run":         completeWords("all", "host", "remote"),
	}
	for flag, complete := range completions {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // It fails only for a flag that the command lacks.
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func typedKubectlFlags(cmd *cobra.Command) *kubectlFlags {
	f := &kubectlFlags{timeout: completionTimeout}
	f.kubeconfig, _ = cmd.Flags().GetString("kubeconfig")
	f.context, _ = cmd.Flags().GetString("context")
	return f
}

func completeContexts(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return typedKubectlFlags(cmd).contexts(), cobra.ShellCompDirectiveNoFileComp
}

// completePlugins completes the last name in a comma-separated list.
func completePlugins(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	builtin, err := catalog.Load(nil, nil)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	var lists []string
	for _, name := range builtin.Names() {
		lists = append(lists, earlier+name)
	}
	return lists, cobra.ShellCompDirectiveNoFileComp
}

func completeNodes(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return nodeNames(nodesToComplete(cmd, args)), cobra.ShellCompDirectiveNoFileComp
}

func completeNodesAndPools(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	nodes := nodesToComplete(cmd, args)
	return append(nodeNames(nodes), poolNames(nodes)...), cobra.ShellCompDirectiveNoFileComp
}

func nodesToComplete(cmd *cobra.Command, args []string) []corev1.Node {
	host, err := typedKubectlFlags(cmd).host()
	if err != nil || len(args) > 0 {
		return nil
	}
	// A shell must not wait for a login.
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	nodes, _ := listVirtualNodes(ctx, host) // A shell has no use for an error.
	return nodes
}
