package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
)

// addSubcommands makes parent a command that only holds others. Left to itself, cobra would answer
// a missing or misspelt subcommand with the help and exit code 0, which a script takes for success.
func addSubcommands(parent *cobra.Command, subcommands ...*cobra.Command) {
	for _, cmd := range subcommands {
		cmd.Flags().SortFlags = false
		completeFlagValues(cmd)
		parent.AddCommand(cmd)
	}
	help := newHelpCommand()
	parent.SetHelpCommand(help)
	parent.AddCommand(help)

	parent.Args = cobra.ArbitraryArgs
	parent.RunE = rejectSubcommand
	// The flags around a misspelt subcommand are that subcommand's, so they are not the mistake to report.
	parent.FParseErrWhitelist.UnknownFlags = true
	parent.Flags().SetInterspersed(false)
}

// rejectSubcommand says why args name no subcommand of parent.
func rejectSubcommand(parent *cobra.Command, args []string) error {
	names := subcommandNames(parent)
	if len(args) == 0 {
		return fmt.Errorf("no command given; choose from %s, or see %s --help", strings.Join(names, ", "), parent.CommandPath())
	}
	return fmt.Errorf("unknown command %q; %s", args[0], spelling.Hint(args[0], names))
}

func subcommandNames(parent *cobra.Command) []string {
	var names []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// maxArgs is cobra.MaximumNArgs with an error that names the argument.
func maxArgs(limit int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > limit {
			return fmt.Errorf("unexpected argument %q; see %s --help", args[limit], cmd.CommandPath())
		}
		return nil
	}
}

// firstArg is empty if there is none.
func firstArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// suggestFlag adds the nearest known flag to the error for an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	return fmt.Errorf("%w; %s", err, spelling.Hint("--"+unknown.GetSpecifiedName(), known))
}
