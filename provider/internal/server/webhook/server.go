package webhook

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/internal/server/serving"
)

// Server is the webhook.
type Server struct {
	https     *serving.Server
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
	address, err := serving.AdvertisedAddress(o.Address, o.Port)
	if err != nil {
		return nil, err
	}
	if err := o.validate(); err != nil {
		return nil, err
	}
	if o.Log == nil {
		o.Log = logrus.StandardLogger()
	}
	certificates, err := serving.NewRotation(o.Address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+reviewPath, &reviewer{node: o.NodeName, mutate: o.Mutate, timeout: mutateTimeout, log: o.Log})
	https, err := serving.Listen(serving.Options{
		Address:           address,
		Advertised:        true,
		Handler:           mux,
		GetCertificate:    certificates.Get,
		ReadHeaderTimeout: hookTimeout,
		RequestTimeout:    2 * hookTimeout,
		IdleTimeout:       2 * time.Minute,
		ShutdownTimeout:   hookTimeout, // By then the API server has given up on what is left.
		Log:               o.Log,
	})
	if err != nil {
		return nil, err
	}
	o.Port = https.Port()
	return &Server{https: https, registrar: &registrar{options: o, certificates: certificates}}, nil
}

// Run serves and keeps the webhook registered until ctx ends, then returns nil.
// It may be called once. The registration stays, so that a hook that fails
// closed holds through a restart; it goes with the Node that owns it.
func (s *Server) Run(ctx context.Context) error {
	if err := s.https.Run(ctx, s.registrar.run); err != nil {
		return fmt.Errorf("admission webhook: %w", err)
	}
	return nil
}

// Ready reports whether the webhook is serving and registered. An API server
// can take a moment longer to act on a new registration.
func (s *Server) Ready() bool {
	return s.registrar.registered.Load()
}
