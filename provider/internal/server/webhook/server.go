package webhook

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/server/serving"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Options configure a [Server].
type Options struct {
	Installation cluster.Installation
	// Address is the IP at which the host's API server reaches the webhook.
	Address string
	// Port 0 picks a free port.
	Port int
	// Policy returns that of the latest config.
	Policy func() *placement.Policy
	// OutageGrace returns that of the latest config.
	OutageGrace func() time.Duration
	// Tolerations returns the host's defaults, as far as they are known.
	Tolerations func() translate.DefaultTolerations
	Definitions []*kinds.Definition
	Log         logrus.FieldLogger
}

// Server is one replica's webhook.
type Server struct {
	https     *serving.Server
	registrar *registrar
}

// New checks the address and binds the port. It makes no request to the host.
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
	certificates, err := serving.NewRotation(o.Address)
	if err != nil {
		return nil, err
	}
	m := mutator{node: o.Installation.Node, definitions: o.Definitions, outageGrace: o.OutageGrace, tolerations: o.Tolerations}
	mux := http.NewServeMux()
	mux.Handle("POST /", m)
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
	s := &Server{https: https, registrar: &registrar{
		replica: replica{o.Installation, net.JoinHostPort(o.Address, strconv.Itoa(https.Port()))},
		hooks:   func() []hook { return m.hooks(o.Policy()) },
		changed: make(chan struct{}, 1), certificates: certificates, log: o.Log,
	}}
	// A replica that starts may be the successor of one that died.
	s.registrar.dropOthers.Store(true)
	return s, nil
}

// Run serves and keeps the replica registered until ctx ends. It then withdraws the replica, and returns nil. It may be called once.
func (s *Server) Run(ctx context.Context) error {
	untilWithdrawn, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	err := s.https.Run(untilWithdrawn, func(serving context.Context) {
		defer stop()
		registering, end := context.WithCancel(serving)
		defer end()
		defer context.AfterFunc(ctx, end)()
		s.registrar.run(registering)
		s.registrar.withdraw(serving)
	})
	if err != nil {
		return fmt.Errorf("admission webhook: %w", err)
	}
	return nil
}

// Resync registers the routes of a changed config.
func (s *Server) Resync() { s.registrar.resync() }

// DropDeadReplicas removes the entries of replicas that ended without withdrawing them.
func (s *Server) DropDeadReplicas() {
	s.registrar.dropOthers.Store(true)
	s.registrar.resync()
}

// Ready reports whether the webhook is serving and has been registered. An API server
// can take a moment longer to act on a new registration.
func (s *Server) Ready() bool {
	return s.registrar.registered.Load()
}
