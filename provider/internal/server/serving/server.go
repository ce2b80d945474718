package serving

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// Options configure a [Server].
type Options struct {
	// Address is the host and port to bind. Port 0 picks a free one.
	Address string
	// Advertised says that Address is where clients are sent, so it may belong to
	// something in front of this machine, such as a Service or a load balancer.
	// If it does, the port is bound on every address.
	Advertised bool
	Handler    http.Handler

	// GetCertificate is called for each connection. Without it, the server speaks plain HTTP.
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// ClientAuth says whether clients are asked for a certificate.
	ClientAuth tls.ClientAuthType

	// ReadHeaderTimeout and IdleTimeout are those of [http.Server].
	ReadHeaderTimeout, IdleTimeout time.Duration
	// RequestTimeout bounds reading a request, and writing its response. A server of streams leaves it zero.
	RequestTimeout time.Duration
	// ShutdownTimeout is how long open requests may go on once the server is told to stop.
	ShutdownTimeout time.Duration

	Log logrus.FieldLogger
}

// Server is an HTTP or HTTPS server whose port is bound.
type Server struct {
	listener        net.Listener
	http            *http.Server
	shutdownTimeout time.Duration
}

// Listen binds the port, so that a mistake in the address shows before anything runs.
// The caller then calls either Run or Close.
func Listen(o Options) (*Server, error) {
	listener, err := bind(o.Address, o.Advertised)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           o.Handler,
		ReadHeaderTimeout: o.ReadHeaderTimeout,
		ReadTimeout:       o.RequestTimeout,
		WriteTimeout:      o.RequestTimeout,
		IdleTimeout:       o.IdleTimeout,
		ErrorLog:          ErrorLog(o.Log),
	}
	if o.GetCertificate != nil {
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: o.GetCertificate, ClientAuth: o.ClientAuth}
	}
	return &Server{listener: listener, http: server, shutdownTimeout: o.ShutdownTimeout}, nil
}

// Port returns the port that the server is bound to.
func (s *Server) Port() int {
	return s.listener.Addr().(*net.TCPAddr).Port
}

// Close frees the port of a server that will not be run.
func (s *Server) Close() { _ = s.listener.Close() }

// Run serves until ctx ends, then closes the port and every stream and returns nil.
// Each background function runs for as long as the server does, and Run waits for it.
// Run may be called once.
func (s *Server) Run(ctx context.Context, background ...func(context.Context)) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// net/http does not close upgraded connections, so their context has to end them.
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	s.http.BaseContext = func(net.Listener) context.Context { return requests }
	wg.Go(func() {
		defer endRequests()
		<-ctx.Done()
		s.shutDown(requests)
	})
	for _, run := range background {
		wg.Go(func() { run(ctx) })
	}
	if err := s.serve(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) serve() error {
	if s.http.TLSConfig == nil {
		return s.http.Serve(s.listener)
	}
	return s.http.ServeTLS(s.listener, "", "")
}

func (s *Server) shutDown(ctx context.Context) {
	if s.shutdownTimeout > 0 {
		ctx, cancel := context.WithTimeout(ctx, s.shutdownTimeout)
		defer cancel()
		_ = s.http.Shutdown(ctx) // Close ends whatever has not finished in time.
	}
	_ = s.http.Close() // Nothing can be done about a listener that fails to close.
}
