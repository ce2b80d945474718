package tunnel

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
)

func FuzzSession(f *testing.F) {
	f.Add(slices.Concat(encode(frameOpen, 2, 3), encode(frameData, 2, 9), encode(frameCredit, 2, 5), encode(frameEnd, 2, 0)))
	f.Add(slices.Concat(encode(frameOpen, 4, 0), encode(frameYield, 4, 7), encode(framePing, 0, 0), encode(frameReset, 4, 0)))
	for _, frames := range brokenRules {
		f.Add(slices.Concat(frames...))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		// The bubble fails the test if any goroutine outlasts the session.
		synctest.Test(t, func(t *testing.T) {
			conn := struct {
				io.Reader
				io.Writer
				io.Closer
			}{bytes.NewReader(input), io.Discard, io.NopCloser(nil)}
			session := NewSession(t.Context(), conn, Farnode)
			err := session.Run(func(stream *Stream, _ []byte) {
				if _, err := stream.WriteTo(stream); err == nil {
					stream.CloseWrite()
				}
			})
			if err == nil || errors.Is(err, io.EOF) {
				t.Errorf("the session ended with %v, which passes for a clean end", err)
			}
			synctest.Wait()
			if streams, lent := session.countStreams(), session.lent(); streams != 0 || lent != 0 {
				t.Errorf("it holds %d streams, and has lent %d bytes", streams, lent)
			}
		})
	})
}

var outbounds = map[string]Outbound{
	`{"port":20000,"source":"10.0.0.1"}`:                   {20000, netip.MustParseAddr("10.0.0.1")},
	`{"port":1,"source":"::ffff:10.0.0.1"}`:                {1, netip.MustParseAddr("10.0.0.1")},
	`{"port":1,"source":"fe80::1%a line\nof its own"}`:     {1, netip.MustParseAddr("fe80::1")},
	`{"port":1,"source":"10.0.0.1","dial":"192.0.2.1:80"}`: {1, netip.MustParseAddr("10.0.0.1")},
	`{"port":65536,"source":"10.0.0.1"}`:                   {},
	`{"port":1,"source":"a.example"}`:                      {},
	`{"port":1}`:                                           {},
	`null`:                                                 {},
	``:                                                     {},
}

func TestAnOutboundPurposeIsAPortAndAPlainAddress(t *testing.T) {
	for text, want := range outbounds {
		if got, err := ParseOutbound([]byte(text)); got != want || (err == nil) != want.Source.IsValid() {
			t.Errorf("%s gives %v and %v", text, got, err)
		}
	}
}

func FuzzParseOutbound(f *testing.F) {
	for text := range outbounds {
		f.Add([]byte(text))
	}
	_, fixed := ParseOutbound(nil)
	f.Fuzz(func(t *testing.T, input []byte) {
		got, err := ParseOutbound(input)
		if err != nil {
			if err.Error() != fixed.Error() {
				t.Errorf("the error depends on the input: %v", err)
			}
			return
		}
		if source := got.Source; !source.IsValid() || source.Zone() != "" || source.Is4In6() {
			t.Errorf("the source is %q", source)
		}
	})
}

var commands = map[string]bool{
	`{"version":1,"listen":[20000,20001]}`:            true,
	`{"version":1,"listen":[]}`:                       true,
	`{"version":1,"dial":"[2001:db8::1]:80"}`:         true,
	`{"version":1,"dial":"a.example:80"}`:             false,
	`{"version":1,"listen":[],"dial":"192.0.2.1:80"}`: false,
	`{"version":1}`:             false,
	`{"version":2,"listen":[]}`: false,
	`[`:                         false,
}

func TestACommandHasThisVersionAndOneMeaning(t *testing.T) {
	for text, valid := range commands {
		if _, err := ParseCommand([]byte(text)); (err == nil) != valid {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	for text := range commands {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		command, err := ParseCommand(input)
		if err != nil {
			return
		}
		encoded, _ := json.Marshal(command)
		if again, err := ParseCommand(encoded); err != nil || !reflect.DeepEqual(again, command) {
			t.Errorf("%s reads back as %v and %v", encoded, again, err)
		}
	})
}
