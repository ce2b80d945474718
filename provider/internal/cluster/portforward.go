package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	gorilla "github.com/gorilla/websocket"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"
)

// An API server that cannot tunnel SPDY, as before Kubernetes 1.31, passes the WebSocket on to the kubelet.
// That takes more of the node's CPU for each byte. Such a port-forward has two channels.
// Each message starts with its channel's number,
// and each channel starts with the port's.
const (
	portForwardProtocol = "v4.channel.k8s.io"
	dataChannel         = 0
	portPrefixSize      = 2
	// maxMessage fits the client's buffer, which must never split a message: the kubelet reads each fragment as a whole one.
	maxMessage   = 32 << 10
	maxErrorText = 1 << 10
)

// PortForward opens a connection to a port on the loopback of a remote pod. ctx bounds only the opening.
//
// It uses WebSocket, which proxies that refuse SPDY let through. The connection is its own, so Reconnect does not close it.
// One goroutine may read from it while another writes.
func (r *Remote) PortForward(ctx context.Context, pod types.NamespacedName, port int) (io.ReadWriteCloser, error) {
	return r.current.Load().portForward(ctx, fmt.Sprintf("remote %q", r.Name), pod, port)
}

// PortForward is Remote.PortForward for a pod of the host.
func (h *Host) PortForward(ctx context.Context, pod types.NamespacedName, port int) (io.ReadWriteCloser, error) {
	return h.current.Load().portForward(ctx, "the host", pod, port)
}

func (c *credentials) portForward(ctx context.Context, where string, pod types.NamespacedName, port int) (io.ReadWriteCloser, error) {
	conn, err := c.dialPod(ctx, pod, port, tunneledSPDY, portForwardProtocol)
	if httpstream.IsUpgradeFailure(err) {
		// A strict proxy refuses even the offer.
		conn, err = c.dialPod(ctx, pod, port, portForwardProtocol)
	}
	if err != nil {
		return nil, fmt.Errorf("a port-forward to pod %s on %s failed: %w", pod, where, err)
	}
	if conn.Subprotocol() == tunneledSPDY {
		return openSPDY(ctx, conn, port)
	}
	return &portForward{conn: conn}, nil
}

func (c *credentials) dialPod(ctx context.Context, pod types.NamespacedName, port int, protocols ...string) (*gorilla.Conn, error) {
	config := c.pinned()
	config.UserAgent = userAgent()
	if c.plugin != nil {
		issued, err := c.plugin.credential(ctx)
		if err != nil {
			return nil, err
		}
		config.BearerToken, config.CertData, config.KeyData = issued.token, []byte(issued.cert), []byte(issued.key)
	}
	transport, holder, err := websocket.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	address := c.server.JoinPath("api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward")
	address.RawQuery = "ports=" + strconv.Itoa(port)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	return websocket.Negotiate(transport, holder, request, protocols...)
}

// messageConn is what a port-forward needs of a WebSocket.
type messageConn interface {
	NextReader() (messageType int, message io.Reader, err error)
	WriteMessage(messageType int, data []byte) error
	Close() error
}

type portForward struct {
	conn messageConn
	// message is the rest of the data message that is being read, or nil.
	message io.Reader
	// started says of each channel that its port has been read.
	started [2]bool
	buffer  []byte
}

func (p *portForward) Read(data []byte) (int, error) {
	for {
		if p.message != nil {
			count, err := p.message.Read(data)
			if !errors.Is(err, io.EOF) {
				return count, err
			}
			p.message = nil
			if count > 0 {
				return count, nil
			}
		}
		if err := p.nextMessage(); err != nil {
			return 0, err
		}
	}
}

// nextMessage sets p.message if the next one has data, and returns what comes on the other channel as an error.
func (p *portForward) nextMessage() error {
	_, message, err := p.conn.NextReader()
	if err != nil {
		return err
	}
	var channel [1]byte
	if _, err := io.ReadFull(message, channel[:]); err != nil {
		return nil // An empty message is allowed, and the next read reports a broken connection.
	}
	if int(channel[0]) >= len(p.started) {
		return fmt.Errorf("the port-forward has no channel %d", channel[0])
	}
	if !p.started[channel[0]] {
		p.started[channel[0]] = true
		if _, err := io.CopyN(io.Discard, message, portPrefixSize); err != nil {
			return errors.New("the port-forward did not start with its port")
		}
	}
	if channel[0] == dataChannel {
		p.message = message
		return nil
	}
	if text, _ := io.ReadAll(io.LimitReader(message, maxErrorText)); len(text) > 0 {
		return fmt.Errorf("the remote's kubelet ended the port-forward: %q", text)
	}
	return nil
}

func (p *portForward) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, maxMessage) {
		p.buffer = append(append(p.buffer[:0], dataChannel), part...)
		if err := p.conn.WriteMessage(gorilla.BinaryMessage, p.buffer); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

func (p *portForward) Close() error { return p.conn.Close() }
