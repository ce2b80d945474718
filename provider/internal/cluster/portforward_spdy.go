package cluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	gorilla "github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// tunneledSPDY is what kubectl speaks: SPDY inside a WebSocket that ends at the API server.
const tunneledSPDY = "SPDY/3.1+" + portforward.PortForwardProtocolV1Name

// spdyPortForward is the data stream of such a port-forward.
type spdyPortForward struct {
	data io.ReadWriter
	conn *batchingConn
	// socket is closed directly, since a polite end could wait behind a write that is stuck.
	socket io.Closer
	// failure holds why the kubelet has ended the data stream, if it said.
	failure chan error
}

func openSPDY(ctx context.Context, socket *gorilla.Conn, port int) (_ io.ReadWriteCloser, err error) {
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer func() {
		stop()
		if err != nil {
			_ = socket.Close()
		}
	}()
	conn := newBatchingConn(portforward.NewTunnelingConnection("farnode", socket))
	streams, err := spdy.NewClientConnection(conn)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (io.ReadWriter, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return streams.CreateStream(headers)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	p := &spdyPortForward{conn: conn, socket: socket, failure: make(chan error, 1)}
	go func() {
		if text, _ := io.ReadAll(io.LimitReader(failures, maxErrorText)); len(text) > 0 {
			p.failure <- fmt.Errorf("the remote's kubelet ended the port-forward: %q", text)
			_ = socket.Close()
		}
	}()
	p.data, err = open(corev1.StreamTypeData)
	return p, err
}

func (p *spdyPortForward) Read(data []byte) (int, error) {
	count, err := p.data.Read(data)
	if err != nil && len(p.failure) > 0 {
		err = <-p.failure
	}
	return count, err
}

func (p *spdyPortForward) Write(data []byte) (count int, err error) {
	flushErr := p.conn.batch(func() { count, err = p.data.Write(data) })
	if err == nil {
		err = flushErr
	}
	return count, err
}

func (p *spdyPortForward) Close() error { return p.socket.Close() }

// batchingConn can make one write of several. SPDY writes a frame in three pieces, and each would be a message of its own.
type batchingConn struct {
	net.Conn
	// mu guards the rest, since SPDY answers pings from a goroutine of its own.
	mu       sync.Mutex
	buffer   *bufio.Writer
	batching bool
}

func newBatchingConn(conn net.Conn) *batchingConn {
	const frameHeader = 8
	return &batchingConn{Conn: conn, buffer: bufio.NewWriterSize(conn, maxMessage+frameHeader)}
}

func (c *batchingConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, err := c.buffer.Write(data)
	if err == nil && !c.batching {
		err = c.buffer.Flush()
	}
	return count, err
}

// batch sends what write writes once it has returned.
func (c *batchingConn) batch(write func()) error {
	c.mu.Lock()
	c.batching = true
	c.mu.Unlock()
	write()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batching = false
	return c.buffer.Flush()
}
