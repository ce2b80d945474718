package kubelet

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

// Server is the kubelet port.
type Server struct {
	listener    net.Listener
	http        *http.Server
	certificate *servingCertificate
	clientCA    *clientCA
	problems    *problems
}

// New checks the options and the files that they name, and binds the port. It
// makes no request to either cluster.
func New(o Options) (*Server, error) {
	s, err := newServer(o)
	if err != nil {
		return nil, fmt.Errorf("kubelet API: %w", err)
	}
	return s, nil
}

func newServer(o Options) (*Server, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	o.setDefaults()

	certificate, err := newServingCertificate(o)
	if err != nil {
		return nil, err
	}
	ca, err := newClientCA(o)
	if err != nil {
		return nil, err
	}
	guard, err := newGuard(o, ca)
	if err != nil {
		return nil, err
	}
	listener, err := listen(o.Address, o.Port)
	if err != nil {
		return nil, err
	}
	return &Server{
		listener:    listener,
		certificate: certificate,
		clientCA:    ca,
		problems:    &problems{notice: o.Notice, certificate: certificate.state(), clientCA: "no client CA yet"},
		// There is no read or write timeout: a stream may be quiet for days.
		http: &http.Server{
			Handler:           routes(o, guard),
			ReadHeaderTimeout: 30 * time.Second,
			IdleTimeout:       90 * time.Second,
			ErrorLog:          debugLogger(o.Log),
			TLSConfig: &tls.Config{
				MinVersion:     tls.VersionTLS12,
				GetCertificate: certificate.get,
				// The guard verifies it, against whatever the CA is by then.
				ClientAuth: tls.RequestClientCert,
			},
		},
	}, nil
}

// Port is the port that the server is bound to.
func (s *Server) Port() int {
	return s.listener.Addr().(*net.TCPAddr).Port
}

// CertificateExpiry returns when the serving certificate ends, or the zero time if there is none yet.
func (s *Server) CertificateExpiry() time.Time {
	if current := s.certificate.current.Load(); current != nil {
		return current.Leaf.NotAfter
	}
	return time.Time{}
}

// Run serves until ctx ends, then closes the port and every stream and returns
// nil. It may be called once.
func (s *Server) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	wg.Go(func() { s.certificate.keep(ctx, s.problems.setCertificate) })
	wg.Go(func() { s.clientCA.follow(ctx, s.problems.setClientCA) })
	wg.Go(func() {
		<-ctx.Done()
		_ = s.http.Close() // Nothing is left to do about a listener that fails to close.
	})

	// Close does not reach upgraded connections; their context ends them.
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	if err := s.http.ServeTLS(s.listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("kubelet API: %w", err)
	}
	return nil
}

// listen binds address, or every address if that one belongs to something in
// front of this machine, such as a Service or a load balancer.
func listen(address string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return net.Listen("tcp", net.JoinHostPort("", strconv.Itoa(port)))
	}
	return listener, err
}

// debugLogger is for net/http, which logs every failed handshake and every
// stream that a user interrupts.
func debugLogger(to logrus.FieldLogger) *log.Logger {
	return log.New(debugWriter{to}, "", 0)
}

type debugWriter struct{ log logrus.FieldLogger }

func (w debugWriter) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	if strings.Contains(line, "panic serving") {
		w.log.Error(line)
	} else {
		w.log.Debug(line)
	}
	return len(p), nil
}

// Close frees the port of a server that will not be run.
func (s *Server) Close() { _ = s.listener.Close() }
