package tunnel

import (
	"bytes"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"
)

// connect returns both ends of a connection on loopback. The first is the test's, and gives up in time.
func connect(t *testing.T) (outer, inner *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if outer, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		t.Fatal(err)
	}
	if inner, err = listener.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = outer.Close(), inner.Close() })
	_ = outer.SetDeadline(time.Now().Add(20 * time.Second))
	return outer, inner
}

// spliced returns a client and a server that a tunnel joins.
func spliced(t *testing.T) (p pair, client, server *net.TCPConn) {
	p = newPair(t, 0)
	near, far := p.open(t)
	client, accepted := connect(t)
	server, dialled := connect(t)
	go Splice(accepted, near)
	go Splice(dialled, far)
	return p, client, server
}

func (p pair) awaitEmpty(t *testing.T) {
	t.Helper()
	eventually(t, "both ends have freed the stream", func() bool { return p.farnode.countStreams()+p.relay.countStreams() == 0 })
}

func TestAHalfCloseCrossesInEitherDirection(t *testing.T) {
	for _, clientFirst := range []bool{true, false} {
		p, first, second := spliced(t)
		if !clientFirst {
			first, second = second, first
		}
		for _, way := range [][2]*net.TCPConn{{first, second}, {second, first}} {
			go func() {
				_, _ = way[0].Write(noise())
				_ = way[0].CloseWrite()
			}()
			if got, err := io.ReadAll(way[1]); !bytes.Equal(got, noise()) || err != nil {
				t.Errorf("got %d bytes and %v", len(got), err)
			}
		}
		p.awaitEmpty(t)
	}
}

func TestAFailureReachesTheClientAsAReset(t *testing.T) {
	for name, fail := range map[string]func(pair, *net.TCPConn){
		"the server resets": func(_ pair, server *net.TCPConn) { Reset(server) },
		"the tunnel closes": func(p pair, _ *net.TCPConn) { p.farnode.Close(ErrClosed) },
	} {
		p, client, server := spliced(t)
		fail(p, server)
		if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("%s: the client got %v", name, err)
		}
		p.awaitEmpty(t)
	}
}

func TestAConnectionThatIsClosedUnderASpliceIsReset(t *testing.T) {
	near, far := newPair(t, 0).open(t)
	client, accepted := connect(t)
	go Splice(accepted, near)
	_, _ = io.WriteString(far, "a")
	if _, err := client.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	// This is what the kernel does for a process that dies.
	_ = accepted.Close()
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the client got %v", err)
	}
}

func TestAResetThatAWriteHasSeenIsNoCleanEndForARead(t *testing.T) {
	outer, inner := connect(t)
	Reset(outer)
	eventually(t, "a write fails", func() bool {
		_, err := inner.Write([]byte("a"))
		return err != nil
	})
	if _, err := io.ReadAll(&socket{TCPConn: inner}); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the read got %v", err)
	}
}

func TestAPeerThatHalfClosesAndThenVanishesIsFreed(t *testing.T) {
	t.Parallel()
	p, client, server := spliced(t)
	_ = client.CloseWrite()
	if _, err := io.ReadAll(server); err != nil {
		t.Fatal(err)
	}
	// A keep-alive would draw this reset from a peer that has gone.
	Reset(client)
	p.awaitEmpty(t)
}

func TestASlowReaderGetsAllThatWasSentBeforeItsPeerWent(t *testing.T) {
	t.Parallel()
	near, far := newPair(t, 0).open(t)
	client, accepted := connect(t)
	_ = accepted.SetWriteBuffer(4 << 10)
	near.mu.Lock()
	near.resize(len(noise()))
	near.mu.Unlock()
	go Splice(accepted, near)
	sendAll(far, string(noise()))
	far.Close()
	<-near.ctx.Done()
	time.Sleep(2 * drainTimeout)
	_ = accepted.SetWriteBuffer(1 << 20)
	if got, err := io.ReadAll(client); !bytes.Equal(got, noise()) || err != nil {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestAStalledReaderDoesNotOutlastItsTunnel(t *testing.T) {
	t.Parallel()
	p := newPair(t, 0)
	near, far := p.open(t)
	_, accepted := connect(t)
	_ = accepted.SetWriteBuffer(4 << 10)
	near.mu.Lock()
	near.resize(len(noise()))
	near.mu.Unlock()
	go Splice(accepted, near)
	sendAll(far, string(noise()))
	eventually(t, "all has arrived", near.arrivedWhole)
	p.farnode.Close(ErrClosed)
	eventually(t, "the stream is freed", func() bool { return p.relay.countStreams() == 0 })
}
