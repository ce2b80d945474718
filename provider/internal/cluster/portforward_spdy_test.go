package cluster

import (
	"io"
	"net"
	"slices"
	"testing"
)

type recordedWrites struct {
	net.Conn
	writes []string
}

func (r *recordedWrites) Write(data []byte) (int, error) {
	r.writes = append(r.writes, string(data))
	return len(data), nil
}

func TestOnlyThePiecesOfABatchAreHeldBack(t *testing.T) {
	sent := &recordedWrites{}
	conn := newBatchingConn(sent)
	_, _ = io.WriteString(conn, "ping")
	err := conn.batch(func() {
		_, _ = io.WriteString(conn, "header ")
		_, _ = io.WriteString(conn, "data")
	})
	_, _ = io.WriteString(conn, "ping")
	if err != nil || !slices.Equal(sent.writes, []string{"ping", "header data", "ping"}) {
		t.Errorf("it sent %q, with error %v", sent.writes, err)
	}
}
