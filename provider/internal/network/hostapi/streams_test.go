package hostapi

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/websocket"
)

// streams are a watch and an exec session. open counts their ends, in the pod and at the host.
type streams struct{ open atomic.Int32 }

const streamEnds = 4

// serve echoes on an upgraded connection. It answers a watch with one event, and then keeps it open.
func (s *streams) serve(w http.ResponseWriter, r *http.Request) {
	s.open.Add(1)
	defer s.open.Add(-1)
	control := http.NewResponseController(w)
	if protocol := r.Header.Get("Upgrade"); protocol != "" {
		conn, _, _ := control.Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\nX-Stream-Protocol-Version: v4\r\n\r\n", protocol)
		_, _ = io.Copy(conn, conn)
	} else if r.URL.Query().Has("watch") {
		_, _ = io.WriteString(w, "ping")
		_ = control.Flush()
		<-r.Context().Done()
	}
}

// follow wants the first bytes of a stream that has not ended, and then reads it in the background.
func (s *streams) follow(p *pod, body io.ReadCloser) {
	p.Helper()
	first := make([]byte, 4)
	if _, err := io.ReadFull(body, first); err != nil || string(first) != "ping" {
		p.Fatalf("the stream starts with %q and the error %v", first, err)
	}
	s.open.Add(1)
	go func() {
		defer s.open.Add(-1)
		defer body.Close()
		_, _ = io.Copy(io.Discard, body)
	}()
}

func (s *streams) watch(p *pod) {
	p.Helper()
	response, err := p.send(http.MethodGet, configMaps+"?watch=1", "") //nolint:bodyclose // follow closes it.
	p.must(err)
	s.follow(p, response.Body)
}

func (s *streams) exec(p *pod, protocol string, headers ...string) {
	p.Helper()
	p.speak(false)
	headers = append(headers, "Connection", "Upgrade", "Upgrade", protocol)
	response, err := p.send(http.MethodGet, "/api/v1/namespaces/team/pods/a/exec", "", headers...) //nolint:bodyclose // follow closes it.
	p.must(err)
	if response.StatusCode != http.StatusSwitchingProtocols || response.Header.Get("X-Stream-Protocol-Version") != "v4" {
		p.Fatalf("the upgrade got %s with %v", response.Status, response.Header)
	}
	_, err = io.WriteString(response.Body.(io.Writer), "ping")
	p.must(err)
	s.follow(p, response.Body)
}

func (w *world) serveStreams() *streams {
	s := &streams{}
	write(w, &w.answer, s.serve)
	return s
}

func (p *pod) openStreams() *streams {
	p.Helper()
	s := p.serveStreams()
	s.watch(p)
	s.exec(p, "SPDY/3.1")
	return s
}

func together(count int, request func() reply) []reply {
	replies := make([]reply, count)
	var requests sync.WaitGroup
	for i := range replies {
		requests.Go(func() { replies[i] = request() })
	}
	requests.Wait()
	return replies
}

func TestAWebSocketMayPresentItsTokenAsASubprotocolWhichTheHostNeverSees(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		bearer := bearerProtocol + base64.RawURLEncoding.EncodeToString([]byte(p.token))
		p.token = ""
		w.serveStreams().exec(p, "websocket", protocolHeader, "v5.channel.k8s.io,"+bearer, protocolHeader, strings.ToUpper(bearer)+", v4.channel.k8s.io")
		header := w.lastReceived().Header
		if got := fmt.Sprint(header[protocolHeader], header["Authorization"]); got != "[v5.channel.k8s.io, v4.channel.k8s.io] [Bearer host-secret-step-1]" {
			w.Errorf("the host got %s", got)
		}
	})
}

func TestAWatchOverWebSocketPassesTheAPIServersHandshake(t *testing.T) {
	inWorld(t, func(w *world) {
		// The API server serves such a watch with this very handler.
		write(w, &w.answer, websocket.Handler(func(conn *websocket.Conn) { _, _ = io.WriteString(conn, "event") }).ServeHTTP)
		p := w.addPod("step")
		config, err := websocket.NewConfig("wss://"+serviceName+configMaps+"?watch=1", "https://"+serviceName)
		w.must(err)
		config.Header.Set("Authorization", "Bearer "+p.token)
		watch, err := websocket.NewClient(config, tls.Client(p.dial(), &tls.Config{RootCAs: p.roots, ServerName: serviceName}))
		w.must(err)
		defer watch.Close()
		var event string
		if err := websocket.Message.Receive(watch, &event); err != nil || event != "event" {
			w.Errorf("got %q and the error %v", event, err)
		}
	})
}

func TestASlowReaderHoldsTheHostBackAndThenGetsAll(t *testing.T) {
	inWorld(t, func(w *world) {
		const chunk, size = 32 << 10, 16 << 20
		var sent atomic.Int64
		write(w, &w.answer, func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Content-Length", fmt.Sprint(size))
			for data := make([]byte, chunk); sent.Load() < size; sent.Add(chunk) {
				_, _ = rw.Write(data)
			}
		})
		p := w.addPod("step")
		p.speak(false)
		response, err := p.send(http.MethodGet, configMaps, "")
		w.must(err)
		defer response.Body.Close()
		time.Sleep(time.Minute)
		// The two wires hold 2 MiB each.
		if held := sent.Load(); held > 5<<20 {
			w.Errorf("the host has sent %d bytes that nobody has read", held)
		}
		if count, err := io.Copy(io.Discard, response.Body); count != size {
			w.Errorf("got %d bytes and the error %v", count, err)
		}
	})
}
