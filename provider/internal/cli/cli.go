// Package cli is farnode's command line: one cobra tree, with each command in the file of its name.
// A command reads its flags and prints. The work is done under admin, or by bridge for run.
package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/plugin"
)

// Streams are a command's input and outputs.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs a command and returns the exit code. A failure is one line on the error stream.
func Main(ctx context.Context, args []string, streams Streams, compiled ...plugin.Plugin) int {
	defer cluster.EndPlugins()
	root := newRootCommand(compiled)
	root.SetArgs(append([]string{}, args...)) // For nil, cobra would read os.Args.
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(streams.Err, "farnode:", oneLine(err.Error()))
		return 1
	}
	return 0
}

// Arguments returns those for Main from a process's. kubectl asks a plugin for completions by running it under another name.
func Arguments(process []string) []string {
	if strings.HasPrefix(filepath.Base(process[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, process[1:]...)
	}
	return process[1:]
}

func newRootCommand(compiled []plugin.Plugin) *cobra.Command {
	root := &cobra.Command{
		Use:           "farnode",
		Short:         "farnode makes a remote Kubernetes cluster a node of a host cluster.",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addSubcommands(root,
		newRunCommand(compiled),
		newJoinCommand(compiled),
		newDoctorCommand(compiled),
		newStatusCommand(compiled),
		newRotateCommand(compiled),
		newLeaveCommand(compiled),
		newRenderCommand(compiled),
		newPluginCommand(compiled),
		newRelayCommand(),
		newCompletionCommand(),
		newVersionCommand(),
	)
	addVersionFlag(root)
	root.SetFlagErrorFunc(suggestFlag)
	return root
}
