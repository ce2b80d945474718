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

// Target is the node that a command works on: what is installed for it, and how to reach its two clusters.
type Target struct {
	Host  *cluster.Host
	Owner marks.Owner
	// Plan is what is installed, or what the user's flags say instead.
	Plan
	// Installed is nil for a node that is new, or whose farnode runs outside the host.
	Installed *Installation
	// ConfigUnknown says that the installed config cannot be read, and no flag stands in for it.
	ConfigUnknown bool
	// GivenKubeconfig is a kubeconfig for farnode that the user gave in place of the stored one.
	GivenKubeconfig []byte
	// UserCredentials are the user's own credentials for the remote, or nil.
	UserCredentials *rest.Config
	// Timeout bounds each request.
	Timeout time.Duration
}

// HelmRelease is empty unless the node is installed, and Helm manages it.
func (t *Target) HelmRelease() string {
	if t.Installed == nil {
		return ""
	}
	return t.Installed.Deployment.Annotations["meta.helm.sh/release-name"]
}

// OwnNamespace is where the node's farnode stores on the host what is its own. One that runs outside the host has no pod's.
func (t *Target) OwnNamespace() string {
	if t.Installed == nil {
		return t.Config.Host.LeaseNamespace
	}
	return t.Namespace
}

// ErrNoCredentials says that there is no way to ask the remote.
var ErrNoCredentials = errors.New("no credentials for the remote are stored or given")

// Connect returns the remote as some credentials see it. It makes no request.
func (t *Target) Connect(credentials *rest.Config) (*cluster.Remote, error) {
	remote, err := cluster.RemoteAt(t.Owner.Node, t.Config.Remote, credentials)
	if err == nil {
		remote.SetTimeout(t.Timeout)
	}
	return remote, err
}

// Credentials returns farnode's for the remote.
func (t *Target) Credentials(ctx context.Context) (*rest.Config, error) {
	if t.GivenKubeconfig != nil {
		return Trusted(t.GivenKubeconfig)
	}
	if t.Installed == nil {
		return nil, ErrNoCredentials
	}
	kubeconfig, err := t.Installed.Kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	return Stored(kubeconfig)
}

// AsFarnode returns the remote as farnode sees it, and the error of a first request. The remote is nil only if none could be made.
func (t *Target) AsFarnode(ctx context.Context) (*cluster.Remote, error) {
	credentials, err := t.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	// This machine may know the remote by another address than the host's pods do.
	if t.UserCredentials != nil && t.RemoteServer != "" {
		credentials.Host, credentials.Proxy = t.UserCredentials.Host, t.UserCredentials.Proxy
	}
	remote, err := t.Connect(credentials)
	if err != nil {
		return nil, err
	}
	return remote, remote.Probe(ctx)
}

// AsUser returns the remote as the user sees it, or nil.
func (t *Target) AsUser() (*cluster.Remote, error) {
	if t.UserCredentials == nil {
		return nil, nil
	}
	return t.Connect(t.UserCredentials)
}

// UseIfSameRemote takes credentials as UserCredentials, if they lead to the cluster that has the node's account.
func (t *Target) UseIfSameRemote(ctx context.Context, credentials *rest.Config) error {
	remote, err := t.Connect(credentials)
	if err != nil {
		return err
	}
	// The flags may name a namespace that the account has yet to move to.
	joined := t.Plan
	if t.Installed != nil && t.Installed.ConfigErr == nil {
		joined = t.Installed.Plan
	}
	account, err := joined.RemoteServiceAccount().Live(ctx, remote.Dynamic)
	if err != nil {
		return err
	}
	if !account.Exists() || account.HostCluster() != t.Owner.Host {
		return fmt.Errorf("it has no account %s of this host's", joined.Account())
	}
	t.UserCredentials = credentials
	return nil
}
