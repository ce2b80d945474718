package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version.",
		Example: "  farnode version",
		Args:    maxArgs(0),
		RunE:    printVersion,
	}
}

// addVersionFlag makes farnode --version print what farnode version does.
func addVersionFlag(root *cobra.Command) {
	wanted := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *wanted {
			return printVersion(cmd, args)
		}
		return rejectSubcommand(cmd, args)
	}
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "farnode", version.String())
	return err
}
