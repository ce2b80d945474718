package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/farnode/farnode/provider/internal/admin/leave"
	"github.com/farnode/farnode/provider/plugin"
)

const leaveExample = `  farnode leave east
  farnode leave east --force   # give up running work, or a remote that is gone for good`

type leaveOptions struct {
	node    *nodeFlags
	force   bool
	saveIn  string
	timeout time.Duration
}

func newLeaveCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &leaveOptions{}
	cmd := &cobra.Command{
		Use:               "leave NAME",
		Short:             "Remove the node NAME, and all that farnode made for it on both clusters.",
		Example:           leaveExample,
		Args:              maxArgs(1),
		ValidArgsFunction: completeNodes,
		RunE:              o.run,
	}
	set := cmd.Flags()
	set.BoolVar(&o.force, "force", false, "go on although work has not ended, which is then lost, or the remote cannot be reached")
	set.StringVar(&o.saveIn, "save-in", ".", "`directory` in which to save the node's config, as farnode-NAME/config.yaml")
	o.node = addNodeFlags(set, compiled)
	set.DurationVar(&o.timeout, "timeout", 3*time.Minute, "how long to wait for farnode, and for the copies, to stop")
	return cmd
}

func (o *leaveOptions) run(cmd *cobra.Command, args []string) error {
	target, err := o.node.onlineTarget(cmd.Context(), firstArg(args), toInspect, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if target.ConfigUnknown {
		return fmt.Errorf("%w; give the node's --remote-namespace or --config", target.Installed.ConfigErr)
	}
	l := &leave.Leave{Target: target, Force: o.force, Wait: o.timeout, SaveIn: o.saveIn, Out: cmd.OutOrStdout()}
	for _, name := range []string{"kubeconfig", "context"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			l.HostFlags = append(l.HostFlags, "--"+name+"="+flag.Value.String())
		}
	}
	return l.Run(cmd.Context())
}
