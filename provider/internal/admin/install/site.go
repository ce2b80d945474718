package install

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Site is all that a command knows of one node.
type Site struct {
	Host  *cluster.Host
	Owner marks.Owner
	// Plan is what is installed, or what the user's flags say instead.
	Plan
	// Installed is nil for a node that is new, or whose farnode runs outside the host.
	Installed *Installation
	// Guessed says that the installed config cannot be read, and no flag stands in for it.
	Guessed bool
	// Handed is a kubeconfig for farnode that the user gave in place of the stored one.
	Handed []byte
	// Own are the user's own credentials for the remote, or nil.
	Own *rest.Config
	// Timeout bounds each request.
	Timeout time.Duration
}

// ErrNoCredentials says that there is no way to ask the remote.
var ErrNoCredentials = errors.New("no credentials for the remote are stored or given")

// Connect returns the remote as some credentials see it. It makes no request.
func (s *Site) Connect(credentials *rest.Config) (*cluster.Remote, error) {
	remote, err := cluster.RemoteAt(s.Owner.Node, s.Config.Remote, credentials)
	if err == nil {
		remote.SetTimeout(s.Timeout)
	}
	return remote, err
}

// Credentials returns farnode's for the remote.
func (s *Site) Credentials(ctx context.Context) (*rest.Config, error) {
	if s.Handed != nil {
		return Trusted(s.Handed)
	}
	if s.Installed == nil {
		return nil, ErrNoCredentials
	}
	kubeconfig, err := s.Installed.Kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	return Stored(kubeconfig)
}

// AsFarnode returns the remote as farnode sees it, and the error of a first request. The remote is nil only if none could be made.
func (s *Site) AsFarnode(ctx context.Context) (*cluster.Remote, error) {
	credentials, err := s.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	// This machine may know the remote by another address than the host's pods do.
	if s.Own != nil && s.RemoteServer != "" {
		credentials.Host, credentials.Proxy = s.Own.Host, s.Own.Proxy
	}
	remote, err := s.Connect(credentials)
	if err != nil {
		return nil, err
	}
	return remote, remote.Probe(ctx)
}

// AsUser returns the remote as the user sees it, or nil.
func (s *Site) AsUser() (*cluster.Remote, error) {
	if s.Own == nil {
		return nil, nil
	}
	return s.Connect(s.Own)
}

// Recall sets Own to the context that join used, if on this machine it leads to the cluster that has the node's account.
func (s *Site) Recall(ctx context.Context, credentials *rest.Config) error {
	remote, err := s.Connect(credentials)
	if err != nil {
		return err
	}
	account, err := s.Remote(nil)[0].Live(ctx, remote.Dynamic)
	if err != nil {
		return err
	}
	if !account.Exists() || account.GetAnnotations()[marks.HostClusterAnnotation] != string(s.Owner.Host) {
		return fmt.Errorf("it has no account %s of this host's", s.Account())
	}
	s.Own = credentials
	return nil
}
