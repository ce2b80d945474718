package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/farnode/farnode/test/sandbox/internal/image"
)

// PeerImage is busybox with /bin/peer, a server and client for tests of the network. Its default command serves.
// "go doc ./sandbox/peer" lists its ports and commands.
const PeerImage = "sandbox.local/peer:1"

// LoadPeerImage puts PeerImage on the cluster's node.
func (c *Cluster) LoadPeerImage(t T) {
	t.Helper()
	c.loadProgram(t, image.Image{
		Name: PeerImage, Layers: []image.Layer{c.sandbox.busybox}, Command: []string{"/bin/peer"}, User: "1000:1000",
	}, c.sandbox.peer)
}

// AskPeer has the peer that serves in a pod run one of its commands, which costs far less than kubectl exec.
func (c *Cluster) AskPeer(ctx context.Context, namespace, pod string, command ...string) (string, error) {
	request := c.Client.CoreV1().RESTClient().Post().AbsPath("/api/v1/namespaces", namespace, "pods", pod+":8080", "proxy/run")
	for _, word := range command {
		request.Param("word", word)
	}
	answer, err := request.DoRaw(ctx)
	if err != nil {
		return "", fmt.Errorf("asking the peer in pod %s: %w", pod, err)
	}
	if failure, failed := strings.CutPrefix(string(answer), "failed: "); failed {
		return "", errors.New(failure)
	}
	return string(answer), nil
}
