package main

import (
	"cmp"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
)

const (
	endOfEcho     = "end"
	statusTrailer = "Stream-Status"
)

type peer struct {
	unready atomic.Bool
	// held has a *net.TCPConn for each ID.
	held sync.Map
}

// serve opens port 8080 last, so that a peer which answers there has all its ports.
func (p *peer) serve() {
	go serveEcho(listen(":7000"))
	streams := &httptest.Server{Listener: listen(":8443"), EnableHTTP2: true, Config: &http.Server{Handler: http.HandlerFunc(echoBody)}}
	streams.StartTLS()

	hostname, _ := os.Hostname()
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, cmp.Or(os.Getenv("PEER_NAME"), hostname))
	})
	mux.HandleFunc("/ready", func(w http.ResponseWriter, _ *http.Request) {
		if p.unready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("/run", func(w http.ResponseWriter, r *http.Request) {
		output, err := p.run(r.URL.Query()["word"])
		if err != nil {
			output = "failed: " + err.Error()
		}
		// The API server's proxy rewrites what it takes for HTML.
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, output)
	})
	go func() { log.Fatal(http.Serve(listen(":8080"), mux)) }()
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func serveEcho(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer conn.Close()
			if _, err := io.Copy(conn, conn); err == nil {
				_, _ = io.WriteString(conn, endOfEcho)
			}
		}()
	}
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Trailer", statusTrailer)
	for buffer := make([]byte, 1024); ; {
		_ = http.NewResponseController(w).Flush()
		count, err := r.Body.Read(buffer)
		_, _ = w.Write(buffer[:count])
		if err != nil {
			w.Header().Set(statusTrailer, err.Error())
			return
		}
	}
}
