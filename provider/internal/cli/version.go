package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/farnode/farnode/provider/internal/version"
)

func defineVersion(*pflag.FlagSet) func(context.Context, Streams) error {
	return func(_ context.Context, streams Streams) error {
		_, err := fmt.Fprintln(streams.Out, "farnode", version.String())
		return err
	}
}
