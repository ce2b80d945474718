package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/version"
	"github.com/farnode/farnode/provider/plugin"
)

func defineVersion(*pflag.FlagSet, []plugin.Plugin) func(context.Context, Streams) error {
	return func(_ context.Context, streams Streams) error {
		_, err := fmt.Fprintln(streams.Out, "farnode", version.String())
		return err
	}
}
