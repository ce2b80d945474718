package sandbox

import (
	"io"
	"net"
	"sync/atomic"
)

// Metered returns a kubeconfig for the user, and a count of the bytes that the API server has sent to whoever uses it.
// They are counted as they travel, so with TLS and any compression.
func (c *Cluster) Metered(t T, user *User) (kubeconfig string, received *atomic.Int64) {
	t.Helper()
	received = new(atomic.Int64)
	pass := func(to net.Conn, from io.Reader) {
		_, _ = io.Copy(to, from) // Either end may hang up.
		_ = to.Close()
	}
	return c.relayed(t, user, func(client, server net.Conn) {
		go pass(server, client)
		go pass(client, io.TeeReader(server, byteCounter{received}))
	}), received
}

type byteCounter struct{ total *atomic.Int64 }

func (c byteCounter) Write(p []byte) (int, error) {
	c.total.Add(int64(len(p)))
	return len(p), nil
}
