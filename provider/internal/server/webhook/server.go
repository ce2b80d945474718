package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
)

// Server is the webhook.
type Server struct {
	listener  net.Listener
	http      *http.Server
	registrar *registrar
}

// New checks the options and binds the port. It makes no request to the host.
func New(o Options) (*Server, error) {
	s, err := newServer(o)
	if err != nil {
		return nil, fmt.Errorf("admission webhook: %w", err)
	}
	return s, nil
}

func newServer(o Options) (*Server, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	if o.Log == nil {
		o.Log = logrus.StandardLogger()
	}
	certificates := &certificates{serverName: o.serverName()}
	if err := certificates.renew(time.Now()); err != nil {
		return nil, err
	}
	listener, err := listen(o.Address, o.Port)
	if err != nil {
		return nil, err
	}
	o.Port = listener.Addr().(*net.TCPAddr).Port

	mux := http.NewServeMux()
	mux.Handle("POST "+reviewPath, &reviewer{node: o.NodeName, mutate: o.Mutate, timeout: mutateTimeout, log: o.Log})
	return &Server{
		listener:  listener,
		registrar: &registrar{options: o, certificates: certificates},
		http: &http.Server{
			Handler:           mux,
			ReadHeaderTimeout: hookTimeout,
			ReadTimeout:       2 * hookTimeout,
			WriteTimeout:      2 * hookTimeout,
			IdleTimeout:       2 * time.Minute,
			ErrorLog:          log.New(debugWriter{o.Log}, "", 0),
			TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificates.get},
		},
	}, nil
}

// Run serves and keeps the webhook registered until ctx ends, then returns nil.
// It may be called once. The registration stays, so that a hook that fails
// closed holds through a restart; it goes with the Node that owns it.
func (s *Server) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	wg.Go(func() { s.registrar.run(ctx) })
	wg.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), hookTimeout)
		defer cancel()
		if s.http.Shutdown(grace) != nil {
			_ = s.http.Close() // The API server has given up on what is left.
		}
	})
	if err := s.http.ServeTLS(s.listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("admission webhook: %w", err)
	}
	return nil
}

// Ready reports whether the webhook is serving and registered. An API server
// can take a moment longer to act on a new registration.
func (s *Server) Ready() bool {
	return s.registrar.registered.Load()
}

// listen binds address, or every address if that one belongs to something in
// front of this machine, such as a load balancer.
func listen(address string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return net.Listen("tcp", net.JoinHostPort("", strconv.Itoa(port)))
	}
	return listener, err
}

// debugWriter is for net/http, which logs every failed handshake.
type debugWriter struct{ log logrus.FieldLogger }

func (w debugWriter) Write(p []byte) (int, error) {
	w.log.Debug(strings.TrimSpace(string(p)))
	return len(p), nil
}
