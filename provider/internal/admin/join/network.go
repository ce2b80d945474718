package join

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// checkListedNamespaces refuses, before anything has changed, an account whose namespace could not hold its Role.
func (j *Join) checkListedNamespaces(ctx context.Context) error {
	for _, account := range j.Config.Network.HostAPI {
		_, err := j.Host.Core.CoreV1().Namespaces().Get(ctx, account.Namespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("network.hostAPI lists %s, and the host has no namespace %q; create it, or correct the list", account, account.Namespace)
		}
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
	if len(network.HostAPI) > 0 {
		notes = append(notes, fmt.Sprintf("network: the pods of the accounts %v, and the remote's owner while one runs, "+
			"can use the host's API as those accounts", network.HostAPI))
	}
	relayHasOwnSource := network.Relay.Image != "" || len(network.Relay.ImagePullSecrets) > 0
	if network.Enabled() && len(p.PullSecrets) > 0 && !relayHasOwnSource {
		notes = append(notes, "warning: the relays run farnode's image on the remote, and its pull secrets stay on the host; "+
			"network.relay.imagePullSecrets names the remote's")
	}
	return notes
}
