package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Remote is the cluster that runs the work. Its credentials can change under its clients.
type Remote struct {
	Clients
	*connection
	// Name is that of the virtual node.
	Name string

	config  config.Remote
	stalled atomic.Bool
	// former holds what SetFormer was given.
	former atomic.Pointer[[]marks.NamespaceInUse]
}

// NewRemote reads the remote's kubeconfig. It makes no request.
func NewRemote(name string, c config.Remote) (*Remote, error) {
	return newRemote(name, c, newDialer())
}

func newRemote(name string, c config.Remote, dialer *connrotation.Dialer) (*Remote, error) {
	read, err := readCredentials(kubeconfigFile(c.Kubeconfig), dialer)
	if err != nil {
		return nil, fmt.Errorf("the remote's kubeconfig: %w", err)
	}
	return remoteWith(name, c, read, dialer)
}

// RemoteAt is NewRemote for a command, whose credentials do not change.
func RemoteAt(name string, c config.Remote, restConfig *rest.Config) (*Remote, error) {
	dialer := newDialer()
	read, err := newCredentials(restConfig, readContents(nil, restConfig), dialer)
	if err != nil {
		return nil, fmt.Errorf("the remote's kubeconfig: %w", err)
	}
	return remoteWith(name, c, read, dialer)
}

func remoteWith(name string, c config.Remote, read *credentials, dialer *connrotation.Dialer) (r *Remote, err error) {
	r = &Remote{Name: name, config: c, connection: newConnection(read, dialer)}
	r.Clients, err = r.clients(mainTransport, c.QPS)
	r.OnSilentWatch(context.Background(), func(string) { r.stalled.Store(true) })
	return r, err
}

// Reload takes up a changed kubeconfig, once it has been seen to work and accept has agreed.
// Until then the old one stays in force.
func (r *Remote) Reload(ctx context.Context, accept func(context.Context, *Remote) error) (changed bool, err error) {
	if r.current.Load().isCurrent() {
		return false, nil
	}
	candidate, err := newRemote(r.Name, r.config, r.dialer)
	if err != nil {
		return false, err
	}
	err = r.switchTo(ctx, candidate.connection, func(ctx context.Context) error {
		if err := candidate.Probe(ctx); err != nil {
			return err
		}
		return accept(ctx, candidate)
	})
	return err == nil, err
}

// ProbeSelector selects nothing, and shows in an audit log what the request is for.
const ProbeSelector = "metadata.name=" + marks.Manager + "-probe"

// Probe makes one small request that a Role is enough for.
func (r *Remote) Probe(ctx context.Context) (err error) {
	for _, namespace := range r.config.Scopes() {
		err = r.Unthrottled.CoreV1().RESTClient().Get().Namespace(namespace).Resource("configmaps").MaxRetries(0).
			Param("fieldSelector", ProbeSelector).Param("resourceVersion", "0").Do(ctx).Error()
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	if err != nil {
		return err
	}
	return r.current.Load().identify(ctx, r.Unthrottled)
}

// Stalled reports whether a watch went silent since the last call.
func (r *Remote) Stalled() bool { return r.stalled.Swap(false) }

// SetFormer names the namespaces that still hold work which an earlier config sent there. Call it between terms.
func (r *Remote) SetFormer(namespaces []marks.NamespaceInUse) { r.former.Store(&namespaces) }

// Former returns what SetFormer was given.
func (r *Remote) Former() []marks.NamespaceInUse { return ptr.Deref(r.former.Load(), nil) }

// WasShared reports whether a former namespace took the work of every host namespace.
func (r *Remote) WasShared(namespace string) bool {
	return slices.ContainsFunc(r.Former(), func(n marks.NamespaceInUse) bool { return n.Name == namespace && n.Shared })
}

// Scopes returns the namespaces that farnode watches: the config's, then the former ones. One empty name means all.
func (r *Remote) Scopes() []string {
	scopes := slices.Clip(r.config.Scopes())
	for _, former := range r.Former() {
		if scopes[0] != metav1.NamespaceAll && !slices.Contains(scopes, former.Name) {
			scopes = append(scopes, former.Name)
		}
	}
	return scopes
}

// Scope returns the one of Scopes that holds a namespace.
func (r *Remote) Scope(namespace string) string {
	if r.config.Scopes()[0] == metav1.NamespaceAll {
		return metav1.NamespaceAll
	}
	return namespace
}

// Fault sorts the error of a request, in words for the user.
func (r *Remote) Fault(err error, verb, resource, namespace string) error {
	where := fmt.Sprintf("in %q", namespace)
	if namespace == metav1.NamespaceAll {
		where = "in all namespaces"
	}
	return fault.FromRemote(r.Name, verb+" "+resource+" "+where, err)
}

// Fingerprint stands for the server and its CA. Two that differ may still be one cluster.
func (r *Remote) Fingerprint() string { return r.current.Load().fingerprint }

// Transport sends authenticated requests to URL.
func (r *Remote) Transport() http.RoundTripper { return r.current.Load().transport }

// UpgradeTransport is Transport for requests that switch protocols.
func (r *Remote) UpgradeTransport() http.RoundTripper { return r.current.Load().upgrade }
