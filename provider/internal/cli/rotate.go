package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rotate"
	"github.com/farnode/farnode/provider/plugin"
)

const rotateExample = `  farnode rotate east`

type rotateOptions struct {
	node    *nodeFlags
	timeout time.Duration
}

func newRotateCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &rotateOptions{}
	cmd := &cobra.Command{
		Use:               "rotate NAME",
		Short:             "Give the node NAME a new token for its remote, and revoke the old one.",
		Example:           rotateExample,
		Args:              maxArgs(1),
		ValidArgsFunction: completeNodes,
		RunE:              o.run,
	}
	set := cmd.Flags()
	// It acts only on what is installed, so it takes no flag that stands in for that.
	o.node = &nodeFlags{set: set, compiled: compiled, kubectlFlags: addKubectlFlags(set)}
	set.StringVar(&o.node.remoteContext, "remote-context", "",
		"your kubeconfig's `context` for the remote (default: the one that join used, or else farnode's own account)")
	set.StringVar(&o.node.remoteServer, "remote-server", "", "`URL` of the remote for the host's pods, if your context has another")
	set.DurationVar(&o.timeout, "timeout", 3*time.Minute, "how long to wait for every replica to use the new token")
	return cmd
}

func (o *rotateOptions) run(cmd *cobra.Command, args []string) error {
	if o.node.remoteServer != "" {
		if err := install.CheckServer(o.node.remoteServer); err != nil {
			return err
		}
	}
	target, err := o.node.onlineTarget(cmd.Context(), firstArg(args), toInspect, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if target.ConfigUnknown {
		return fmt.Errorf("%w; mend that first", target.Installed.ConfigErr)
	}
	r := &rotate.Rotate{Target: target, Wait: o.timeout, Out: cmd.OutOrStdout()}
	return r.Run(cmd.Context())
}
