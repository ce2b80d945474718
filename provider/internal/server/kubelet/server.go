package kubelet

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/farnode/farnode/provider/internal/server/serving"
)

const serverName = "kubelet API"

// Server is the kubelet port.
type Server struct {
	https       *serving.Server
	certificate *serving.Certificate
	clientCA    *clientCA
	problems    *problems
}

// New checks the options and the files that they name, and binds the port. It
// makes no request to either cluster.
func New(o Options) (*Server, error) {
	s, err := newServer(o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", serverName, err)
	}
	return s, nil
}

func newServer(o Options) (*Server, error) {
	address, err := serving.AdvertisedAddress(o.Address, o.Port)
	if err != nil {
		return nil, err
	}
	if err := o.validate(); err != nil {
		return nil, err
	}
	o.setDefaults()

	source, err := certificateSource(o)
	if err != nil {
		return nil, err
	}
	certificate := &serving.Certificate{Name: serverName, Source: source, Log: o.Log}
	ca, err := newClientCA(o)
	if err != nil {
		return nil, err
	}
	auth, err := newAuthFilter(o, ca)
	if err != nil {
		return nil, err
	}
	// There is no request timeout, because a stream may be quiet for days.
	https, err := serving.Listen(serving.Options{
		Address:           address,
		Advertised:        true,
		Handler:           routes(o, auth),
		GetCertificate:    certificate.Get,
		ClientAuth:        tls.RequestClientCert, // authFilter verifies it, against whatever the CA is by then.
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       90 * time.Second,
		Log:               o.Log,
	})
	if err != nil {
		return nil, err
	}
	return &Server{
		https:       https,
		certificate: certificate,
		clientCA:    ca,
		problems:    &problems{notice: o.Notice, certificate: certificate.State(), clientCA: "no client CA yet"},
	}, nil
}

func certificateSource(o Options) (serving.Source, error) {
	switch {
	case o.CertFile != "":
		return serving.NewFiles(serverName, o.CertFile, o.KeyFile, o.HostClock.Now, o.Log)
	case o.SelfSigned:
		return serving.SelfSigned{Host: o.Address}, nil
	default:
		return newCSRSource(o), nil
	}
}

// Port returns the port that the server is bound to.
func (s *Server) Port() int { return s.https.Port() }

// CertificateExpiry returns when the serving certificate ends, or the zero time if there is none yet.
func (s *Server) CertificateExpiry() time.Time { return s.certificate.Expiry() }

// Run serves until ctx ends, then closes the port and every stream and returns
// nil. It may be called once.
func (s *Server) Run(ctx context.Context) error {
	renewCertificate := func(ctx context.Context) { s.certificate.Run(ctx, s.problems.setCertificate) }
	followClientCA := func(ctx context.Context) { s.clientCA.run(ctx, s.problems.setClientCA) }
	if err := s.https.Run(ctx, renewCertificate, followClientCA); err != nil {
		return fmt.Errorf("%s: %w", serverName, err)
	}
	return nil
}

// Close frees the port of a server that will not be run.
func (s *Server) Close() { s.https.Close() }
