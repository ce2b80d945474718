package join

import (
	"context"
	"fmt"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// applyNetwork follows the new roles at once. Without inbound, those take from farnode the right to delete its
// EndpointSlices, which would lead clients to a dead port as soon as the old pods stop.
func (j *Join) applyNetwork(ctx context.Context) error {
	for _, note := range networkNotes(j.Plan) {
		j.say("%s", note)
	}
	if j.Config.Network.Inbound {
		return nil
	}
	if err := j.Host.RemoveEndpointSlices(ctx, j.Owner.Node); err != nil {
		return fmt.Errorf("deleting the node's EndpointSlices on the host: %w", err)
	}
	return nil
}

func networkNotes(p install.Plan) (notes []string) {
	network := p.Config.Network
	if len(network.HostServices) > 0 {
		notes = append(notes, fmt.Sprintf("network: forwarded pods, and so the remote's owner, can reach the Services %v", network.HostServices))
	}
	if network.Inbound {
		notes = append(notes, "network: the host's Services reach the forwarded pods that they select")
	}
	relayHasOwnSource := network.Relay.Image != "" || len(network.Relay.ImagePullSecrets) > 0
	if network.Enabled() && len(p.PullSecrets) > 0 && !relayHasOwnSource {
		notes = append(notes, "warning: the relays run farnode's image on the remote, and its pull secrets stay on the host; "+
			"network.relay.imagePullSecrets names the remote's")
	}
	return notes
}
