package cli

import "github.com/spf13/cobra"

// newHelpCommand differs from cobra's in that it fails for an unknown command.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Print a command's flags and an example.",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Parent().Find(args)
			if err != nil {
				return err
			}
			if topic.HasSubCommands() && len(rest) > 0 {
				return rejectSubcommand(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			topic, _, err := cmd.Parent().Find(args)
			if err != nil {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return subcommandNames(topic), cobra.ShellCompDirectiveNoFileComp
		},
	}
}
