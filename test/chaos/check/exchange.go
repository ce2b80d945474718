package check

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"time"
)

// ErrDamaged is what must not happen to a connection. Any other error of Call or Answer is a failure that a program would see.
var ErrDamaged = errors.New("it was damaged")

// A Plan is the first thing that a client sends. Each end then sends bytes that follow from it, and closes for writing.
type Plan struct {
	Seed uint64
	// Each end sends Pieces of PieceSize bytes. A Slow one pauses before each.
	Pieces    uint8
	PieceSize uint16
	Slow      bool
	// Stranger says that the client has no right to reach the server.
	Stranger bool
}

const slowPause = 200 * time.Millisecond

type end byte

const (
	client end = iota
	server
)

func (p Plan) bytesOf(sender end) []byte {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[1:], p.Seed)
	seed[0] = byte(sender)
	data := make([]byte, int(p.Pieces)*int(p.PieceSize))
	_, _ = rand.NewChaCha8(seed).Read(data) // It cannot fail.
	return data
}

// Call is the client's end of a connection, and closes it. With no error, all of the server's bytes and a clean end have arrived.
func Call(conn *net.TCPConn, plan Plan) error {
	defer conn.Close()
	// So that the run itself never ends a connection cleanly too soon.
	_ = conn.SetLinger(0)
	if err := binary.Write(conn, binary.BigEndian, plan); err != nil {
		return err
	}
	return exchange(conn, plan, client, server)
}

// Answer is the server's end, and closes it. A connection that ends before its first byte is no damage: a dial that is given up does that.
func Answer(conn *net.TCPConn) (plan Plan, err error) {
	defer conn.Close()
	_ = conn.SetLinger(0)
	err = binary.Read(conn, binary.BigEndian, &plan)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return plan, fmt.Errorf("%w: it ended cleanly in its first bytes", ErrDamaged)
	}
	if err != nil {
		return plan, err
	}
	return plan, exchange(conn, plan, server, client)
}

func exchange(conn *net.TCPConn, plan Plan, own, other end) error {
	sent := make(chan error, 1)
	go func() { sent <- send(conn, plan, own) }()
	want := plan.bytesOf(other)
	got, readErr := io.ReadAll(io.LimitReader(conn, int64(len(want))+1))
	if readErr != nil || !bytes.Equal(got, want) {
		_ = conn.SetWriteDeadline(time.Now())
	}
	sendErr := <-sent
	// The kernel reports a reset once. If a write was told, the read sees an end like any other.
	failed := readErr != nil || errors.Is(sendErr, syscall.ECONNRESET)
	switch {
	case !bytes.HasPrefix(want, got):
		return fmt.Errorf("%w: of %d bytes that arrived, some were not sent", ErrDamaged, len(got))
	case len(got) < len(want) && !failed:
		return fmt.Errorf("%w: it ended cleanly after %d of %d bytes", ErrDamaged, len(got), len(want))
	case readErr != nil || sendErr != nil:
		return errors.Join(readErr, sendErr)
	}
	return conn.SetLinger(-1)
}

func send(conn *net.TCPConn, plan Plan, own end) error {
	for data := plan.bytesOf(own); len(data) > 0; data = data[plan.PieceSize:] {
		if plan.Slow {
			time.Sleep(slowPause)
		}
		if _, err := conn.Write(data[:plan.PieceSize]); err != nil {
			return err
		}
	}
	return conn.CloseWrite()
}
