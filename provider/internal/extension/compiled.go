package extension

import (
	"context"

	"github.com/farnode/farnode/provider/internal/wire"
	"github.com/farnode/farnode/provider/plugin"
)

// compiled is a plugin in this program.
type compiled struct{ plugin plugin.Plugin }

func (c compiled) exchange(ctx context.Context, request []byte) ([]byte, error) {
	return wire.Serve(ctx, c.plugin, request), nil
}

func (compiled) close() {}
