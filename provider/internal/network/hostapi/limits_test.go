package hostapi

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func TestAFloodGets429AndDelaysNoOtherPod(t *testing.T) {
	inWorld(t, func(w *world) {
		const seconds = 3
		flooder, other := w.addPod("flooder"), w.addPod("other")
		w.checkOK(flooder.get())
		var refusals atomic.Int32
		var flood sync.WaitGroup
		end := time.Now().Add(seconds * time.Second)
		for range 100 {
			flood.Go(func() {
				for time.Now().Before(end) {
					if r := flooder.get(); r.code != http.StatusOK {
						refusals.Add(1)
						w.checkRefused(r, 429, "more than 50 requests a second")
					}
				}
			})
		}
		time.Sleep(time.Second)
		began := time.Now()
		if w.checkOK(other.get()); time.Since(began) > 0 {
			w.Errorf("the other pod waited for %s", time.Since(began))
		}
		flood.Wait()
		passed, most := len(read(w, &w.received))-1, requestBurst+(seconds+1)*requestRate
		if passed > most || refusals.Load() == 0 || len(w.log.AllEntries()) > 5 {
			w.Errorf("%d requests passed, %d were refused, and %d lines are logged", passed, refusals.Load(), len(w.log.AllEntries()))
		}
	})
}

func TestAClientThatAsksInTurnIsSlowedAndNeverRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		p, began := w.addPod("step"), time.Now()
		for range requestBurst + requestRate {
			w.checkOK(p.get())
		}
		if took := time.Since(began).Round(100 * time.Millisecond); took != time.Second {
			w.Errorf("it took %s", took)
		}
	})
}

func TestAPodHasOnlySoManyRequestsOpen(t *testing.T) {
	inWorld(t, func(w *world) {
		p, s := w.addPod("step"), w.serveStreams()
		for range maxInFlight {
			s.watch(p)
		}
		w.checkRefused(p.get(), 429, "128 requests open")
		w.checkOK(w.addPod("other").get())

		p.leaveIndex()
		time.Sleep(time.Minute)
		if left := w.proxy.inFlight.Load(); left != 0 {
			w.Errorf("%d requests still count as open", left)
		}
	})
}

func TestAPodHasOnlySoManyConnectionsAndSilentOnesAreClosed(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		dialSilently := func(count int) {
			for range count {
				p.dial()
			}
			time.Sleep(time.Second)
		}
		dialSilently(maxConnections)
		w.checkRefused(p.get(), 429, "128 connections open")
		time.Sleep(5 * time.Second)
		dialSilently(spareConnections)
		began := time.Now()
		if _, err := io.ReadAll(p.dial()); err != nil || time.Since(began) > 0 {
			w.Errorf("a connection past the spare ones ended after %s with %v", time.Since(began), err)
		}
		w.checkOK(w.addPod("other").get())

		time.Sleep(admissionTimeout)
		w.checkOK(p.get())
	})
}

// dialDeaf opens a connection in HTTP/2 that has no room for any answer's body. Its result sends so many requests.
func (p *pod) dialDeaf(closed *atomic.Int32) (ask func(count int)) {
	var block, frames bytes.Buffer
	fields := hpack.NewEncoder(&block)
	for _, field := range []string{":method GET", ":scheme https", ":path /api", "authorization Bearer " + p.token} {
		name, value, _ := strings.Cut(field, " ")
		p.must(fields.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true}))
	}
	conn := tls.Client(p.dial(), &tls.Config{RootCAs: p.roots, ServerName: serviceName, NextProtos: []string{"h2"}})
	p.must(conn.Handshake())
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		closed.Add(1)
	}()
	frames.WriteString(http2.ClientPreface)
	framer, id := http2.NewFramer(&frames, nil), uint32(1)
	p.must(framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	return func(count int) {
		for range count {
			p.must(framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
			id += 2
		}
		_, _ = frames.WriteTo(conn) // The proxy may close it meanwhile.
		time.Sleep(time.Second)
	}
}

func TestAClientThatAsksAndNeverReadsPilesUpOnlySoMuch(t *testing.T) {
	inWorld(t, func(w *world) {
		write(w, &w.answer, func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, "small") })
		p := w.addPod("step")
		var closed atomic.Int32
		var connections []func(int)
		for range (maxInFlight + maxRefusing) / maxInFlight {
			ask := p.dialDeaf(&closed)
			ask(1)
			connections = append(connections, ask)
		}
		for _, ask := range connections[1:] {
			ask(maxInFlight)
		}
		w.checkCounts(1, 1, maxInFlight)
		before := closed.Load()
		if connections[0](maxInFlight); before != 0 || closed.Load() != 1 {
			w.Errorf("%d connections were closed within the limit, and %d past it", before, closed.Load())
		}
	})
}

func TestManySourcesThatNeverReadPileUpOnlySoMuchTogether(t *testing.T) {
	inWorld(t, func(w *world) {
		write(w, &w.answer, func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, "small") })
		deaf, other := w.addPod("deaf"), w.addPod("other")
		var closed atomic.Int32
		ask := deaf.dialDeaf(&closed)
		ask(1)
		// Other sources have left room for only one refusal.
		w.proxy.refusing.Add(allRefusing - 1)
		ask(maxInFlight)
		before := closed.Load()
		w.checkRefused(other.do(http.MethodPost, account+"/token", "{}"), 403, "may not make a TokenRequest")
		if ask(1); before != 0 || closed.Load() != 1 {
			w.Errorf("%d connections were closed within the limit, and %d past it", before, closed.Load())
		}
		if left := w.proxy.refusing.Add(1 - allRefusing); left != 0 {
			w.Errorf("%d refusals still count as unread", left)
		}
	})
}

func TestBadTokensCannotFloodTheRemote(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		p.token = "bad"
		for range 10 {
			w.checkRefused(p.get(), 401, "does not accept")
		}
		w.checkCounts(1, 0, 0)

		began := time.Now()
		for i := range 40 {
			p.token = fmt.Sprint("bad-", i)
			p.get()
		}
		synctest.Wait()
		if reviews, most := read(w, &w.reviews), reviewBurst+int(time.Since(began).Seconds())*reviewRate; reviews > most {
			w.Errorf("the remote was asked %d times, want at most %d", reviews, most)
		}
		w.checkOK(w.addPod("other").get())
	})
}
