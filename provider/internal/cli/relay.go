package cli

import (
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/network/relay"
)

func newRelayCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "relay",
		Short:   "Be the remote's end of the network. farnode starts this in a pod by itself.",
		Example: "  farnode relay",
		Args:    maxArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := logrus.New()
			log.SetOutput(cmd.ErrOrStderr())
			return relay.Main(cmd.Context(), log)
		},
	}
}
