package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/admin/leave"
	"github.com/farnode/farnode/provider/plugin"
)

const leaveExample = `farnode leave east
  farnode leave east --force   # give up running work, or a remote that is gone for good`

func defineLeave(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	force := set.Bool("force", false, "go on although work has not ended, which is then lost, or the remote cannot be reached")
	flags := addSiteFlags(set, compiled)
	wait := set.Duration("timeout", 3*time.Minute, "how long to wait for farnode, and for the copies, to stop")
	return func(ctx context.Context, streams Streams) error {
		site, err := flags.open(ctx, toRead, streams.Err)
		if err != nil {
			return err
		}
		if site.Guessed {
			return fmt.Errorf("%w; give the node's --remote-namespace or --config", site.Installed.Broken)
		}
		return (&leave.Leave{Site: site, Force: *force, Wait: *wait, Out: streams.Out}).Run(ctx)
	}
}
