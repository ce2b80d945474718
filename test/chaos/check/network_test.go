package check

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func connectedPair(t *testing.T) (dialled, accepted *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, dialErr := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	accepted, acceptErr := listener.AcceptTCP()
	if err := errors.Join(dialErr, acceptErr); err != nil {
		t.Fatal(err)
	}
	for _, conn := range []*net.TCPConn{dialled, accepted} {
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		t.Cleanup(func() { _ = conn.Close() })
	}
	return dialled, accepted
}

func TestOnlyWrongBytesOrAnEarlyCleanEndAreDamage(t *testing.T) {
	plan := Plan{Seed: 1, Pieces: 2, PieceSize: 100}
	right := plan.bytesOf(server)
	for name, c := range map[string]struct {
		reply          []byte
		reset          bool
		fails, damaged bool
	}{
		"all arrives":            {reply: right},
		"a reset cuts it short":  {reply: right[:150], reset: true, fails: true},
		"it ends cleanly early":  {reply: right[:150], fails: true, damaged: true},
		"it ends with no byte":   {fails: true, damaged: true},
		"a piece is missing":     {reply: right[100:], fails: true, damaged: true},
		"a byte is added":        {reply: append(plan.bytesOf(server), 0), fails: true, damaged: true},
		"its own bytes are back": {reply: plan.bytesOf(client), fails: true, damaged: true},
	} {
		t.Run(name, func(t *testing.T) {
			dialled, accepted := connectedPair(t)
			go func() {
				_, _ = io.Copy(io.Discard, accepted)
				_, _ = accepted.Write(c.reply)
				if c.reset {
					_ = accepted.SetLinger(0)
				}
				_ = accepted.Close()
			}()
			if err := Call(dialled, plan); (err != nil) != c.fails || errors.Is(err, ErrDamaged) != c.damaged {
				t.Errorf("got %v; want a failure: %t, damage: %t", err, c.fails, c.damaged)
			}
		})
	}
}

func TestAStrangerWhoReachesTheServerIsAFinding(t *testing.T) {
	for _, stranger := range []bool{false, true} {
		dialled, accepted := connectedPair(t)
		called := make(chan error)
		go func() { called <- Call(dialled, Plan{Pieces: 3, PieceSize: 50_000, Stranger: stranger}) }()
		plan, err := Answer(accepted)
		if err := errors.Join(err, <-called); err != nil {
			t.Fatal(err)
		}
		var c Connections
		c.Answered(Path{}, plan, nil)
		if found := (Report{Findings: c.Findings()}).Of(StrangerAdmitted); (len(found) == 1) != stranger {
			t.Errorf("for a client that is a stranger: %t, the findings are %v", stranger, found)
		}
	}
}

func TestRecoveryTakesANewConnectionInEachDirection(t *testing.T) {
	var c Connections
	mended := time.Now().Add(-time.Minute)
	before, after := mended.Add(-time.Second), mended.Add(time.Second)
	c.Called(Path{"a", false}, Plan{}, after, nil)
	c.Called(Path{"a", true}, Plan{}, before, nil)
	c.Called(Path{"a", true}, Plan{}, after, io.ErrClosedPipe)
	c.Called(Path{"b", true}, Plan{}, after, nil)
	if _, recovered := c.Recovery("a", mended); recovered {
		t.Error("an old connection, a failed one or another host's counts as a recovery")
	}
	c.Called(Path{"a", true}, Plan{}, after, nil)
	if took, recovered := c.Recovery("a", mended); !recovered || took < time.Minute {
		t.Errorf("recovered: %t, after %s; want a minute", recovered, took)
	}
}
