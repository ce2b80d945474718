// Package provider is farnode as a library: Main is the whole command, and Run is farnode run.
package provider

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/bridge"
	"github.com/farnode/farnode/provider/internal/cli"
	"github.com/farnode/farnode/provider/plugin"
)

// Main runs the command in os.Args, with these plugins compiled in, and exits.
func Main(plugins ...plugin.Plugin) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, cli.Arguments(os.Args), cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, plugins...))
}

// Run serves one remote cluster as a node of the host until ctx ends, and logs to logrus's standard
// logger. It fails only for what no wait can cure, such as a bad config. Work goes on running after it returns.
func Run(ctx context.Context, c config.Config) error {
	resolved, err := c.Resolve()
	if err != nil {
		return err
	}
	return bridge.Run(ctx, resolved, nil, logrus.StandardLogger())
}
