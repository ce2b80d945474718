package runner

import (
	"context"

	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/plugin"
)

// compiled is a plugin in this program.
type compiled struct{ plugin plugin.Plugin }

func (c compiled) exchange(ctx context.Context, request []byte) ([]byte, error) {
	return protocol.Serve(ctx, c.plugin, request), nil
}

func (compiled) close() {}
