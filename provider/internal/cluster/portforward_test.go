package cluster

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// messages is a WebSocket that gives its messages in order, and keeps those that are written.
type messages [][]byte

func splitMessages(text string) *messages {
	return new(messages(bytes.Split([]byte(text), []byte("|"))))
}

func (m *messages) NextReader() (int, io.Reader, error) {
	if len(*m) == 0 {
		return 0, nil, net.ErrClosed
	}
	next := (*m)[0]
	*m = (*m)[1:]
	return 0, iotest.DataErrReader(bytes.NewReader(next)), nil
}

func (m *messages) WriteMessage(_ int, data []byte) error {
	*m = append(*m, slices.Clone(data))
	return nil
}

func (*messages) Close() error { return nil }

// portForwards have | between their messages, and PP for the port.
var portForwards = map[string]struct{ messages, data, err string }{
	"as a kubelet sends it":   {"\x00PP|\x01PP|\x00ab|\x00cd", "abcd", "closed"},
	"data after the port":     {"\x00PPab|\x00cd", "abcd", "closed"},
	"empty messages":          {"|\x00PP||\x00|\x01PP|\x01|\x00ab", "ab", "closed"},
	"the kubelet's error":     {"\x00PP|\x01PP|\x00ab|\x01refused\n|\x00cd", "ab", `"refused\n"`},
	"an error with no end":    {"\x01PP" + strings.Repeat("a", 3*maxErrorText), "", strings.Repeat("a", maxErrorText) + `"`},
	"an unknown channel":      {"\x02PP", "", "no channel 2"},
	"a channel with no start": {"\x00P", "", "did not start with its port"},
}

func TestAPortForwardGivesOnlyItsDataChannel(t *testing.T) {
	for name, c := range portForwards {
		data, err := io.ReadAll(iotest.OneByteReader(&portForward{conn: splitMessages(c.messages)}))
		if string(data) != c.data || err == nil || !strings.Contains(err.Error(), c.err) || len(err.Error()) > 2*maxErrorText {
			t.Errorf("%s: got %q and %v", name, data, err)
		}
	}
}

func TestAPortForwardSplitsAWriteIntoMessagesThatFit(t *testing.T) {
	var sent messages
	data := bytes.Repeat([]byte("abc"), maxMessage)
	if count, err := (&portForward{conn: &sent}).Write(data); count != len(data) || err != nil {
		t.Fatalf("wrote %d bytes: %v", count, err)
	}
	var joined []byte
	for _, message := range sent {
		if message[0] != dataChannel || len(message) > 1+maxMessage {
			t.Errorf("a message of %d bytes is for channel %d", len(message), message[0])
		}
		joined = append(joined, message[1:]...)
	}
	if !bytes.Equal(joined, data) {
		t.Error("the messages hold other bytes")
	}
}

func FuzzPortForward(f *testing.F) {
	for _, c := range portForwards {
		f.Add(c.messages)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var channel []byte
		for _, message := range *splitMessages(input) {
			if len(message) > 0 && message[0] == dataChannel {
				channel = append(channel, message[1:]...)
			}
		}
		data, err := io.ReadAll(&portForward{conn: splitMessages(input)})
		if err == nil || !bytes.HasPrefix(channel[min(portPrefixSize, len(channel)):], data) {
			t.Errorf("got %q and %v, from a data channel of %q", data, err, channel)
		}
	})
}
