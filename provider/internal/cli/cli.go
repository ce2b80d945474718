// Package cli is farnode's command line, one file to a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/plugin"
)

// Streams are a command's input and outputs.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

type command struct {
	summary, example string
	// define adds the command's flags, and returns what runs once they are parsed.
	define func(*pflag.FlagSet, []plugin.Plugin) func(context.Context, Streams) error
	// operands is how many arguments it takes besides flags, at most.
	operands int
	// complete offers operands to a shell. Nil offers files.
	complete cobra.CompletionFunc
	// group, in place of define, holds further commands.
	group *group
}

// group is a name that commands follow.
type group struct {
	name, summary string
	commands      map[string]command
}

var root = group{
	name: "farnode", summary: "farnode makes a remote Kubernetes cluster a node of a host cluster.",
	commands: map[string]command{
		"run": {
			summary: "Serve a remote cluster as a node of the host.",
			example: "farnode run --node-name east --remote-kubeconfig east.kubeconfig", define: defineRun,
		},
		"join": {
			summary: "Add a remote cluster to the host as the node NAME, or upgrade it.",
			example: joinExample, define: defineJoin, operands: 1, complete: completeNodes,
		},
		"doctor": {
			summary: "Check all that the node NAME depends on, and say how to mend what fails.",
			example: doctorExample, define: defineDoctor, operands: 1, complete: completeNodes,
		},
		"status": {
			summary: "List the clusters, or the workloads of the node NAME and why any waits.",
			example: statusExample, define: defineStatus, operands: 1, complete: completeNodes,
		},
		"leave": {
			summary: "Remove the node NAME, and all that farnode made for it on both clusters.",
			example: leaveExample, define: defineLeave, operands: 1, complete: completeNodes,
		},
		"completion": {
			summary: "Print the completion script for bash, zsh, fish or powershell.",
			example: "source <(farnode completion bash)", define: defineCompletion, operands: 1, complete: words(shells...),
		},
		"render": {
			summary: "Print what the remote would get for a workload, offline.",
			example: "farnode render -f job.yaml --config east.yaml --diff", define: defineRender,
		},
		"plugin":  {summary: "List, search, install and check plugins.", group: &pluginCommands},
		"version": {summary: "Print the version.", example: "farnode version", define: defineVersion},
	},
}

// Main runs a command and returns the exit code. A failure is one line on the error stream.
func Main(ctx context.Context, args []string, streams Streams, compiled ...plugin.Plugin) int {
	run := root.run
	if len(args) > 0 && args[0] == "--version" {
		args = []string{"version"}
	} else if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		run = complete
	}
	if err := run(ctx, commandFirst(args), streams, compiled); err != nil {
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

// commandFirst lets kubectl's flags come before the command, as in farnode --context host status.
func commandFirst(args []string) []string {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetInterspersed(false)
	set.SetOutput(io.Discard)
	addKubectlFlags(set)
	if set.Parse(args) != nil || set.NArg() == 0 {
		return args
	}
	at := len(args) - set.NArg()
	return slices.Concat(args[at:at+1], args[:at], args[at+1:])
}

func (g group) run(ctx context.Context, args []string, streams Streams, compiled []plugin.Plugin) error {
	names := slices.Sorted(maps.Keys(g.commands))
	switch {
	case len(args) == 0:
		return fmt.Errorf("no command given; choose from %s, or see %s --help", strings.Join(names, ", "), g.name)
	case args[0] == "help" && len(args) > 1:
		args = append(slices.Clone(args[1:]), "--help")
	case slices.Contains([]string{"help", "-h", "--help"}, args[0]):
		return g.printUsage(streams.Out, names)
	}
	c, known := g.commands[args[0]]
	if !known {
		return fmt.Errorf("unknown command %q; %s", args[0], spelling.Hint(args[0], names))
	}
	if c.group != nil {
		return c.group.run(ctx, args[1:], streams, compiled)
	}
	flags := pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	flags.SetOutput(io.Discard)
	run := c.define(flags, compiled)
	switch err := flags.Parse(args[1:]); {
	case errors.Is(err, pflag.ErrHelp):
		_, err := fmt.Fprintf(streams.Out, "%s\n\nExample:\n  %s\n\n%s", c.summary, c.example, flags.FlagUsages())
		return err
	case err != nil:
		return withHint(err, flags)
	case flags.NArg() > c.operands:
		return fmt.Errorf("unexpected argument %q; see %s %s --help", flags.Arg(c.operands), g.name, args[0])
	}
	return run(ctx, streams)
}

func withHint(err error, flags *pflag.FlagSet) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || !flags.HasFlags() {
		return err
	}
	var known []string
	flags.VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	return fmt.Errorf("%w; %s", err, spelling.Hint("--"+unknown.GetSpecifiedName(), known))
}

func (g group) printUsage(out io.Writer, names []string) error {
	var text strings.Builder
	text.WriteString(g.summary + "\n\nCommands:\n")
	for _, name := range names {
		fmt.Fprintf(&text, "  %-11s %s\n", name, g.commands[name].summary)
	}
	_, err := fmt.Fprintln(out, text.String()+"\n"+g.name+" COMMAND --help lists its flags.")
	return err
}
