package hostapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// The Secret's keys.
	certKey, keyKey = "ca.crt", "ca.key"

	wantedInterval = 250 * time.Millisecond
	syncInterval   = 30 * time.Second
	syncRetry      = 3 * time.Second
)

// Secrets are those of farnode's own namespace.
type Secrets interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error)
	Create(context.Context, *corev1.Secret, metav1.CreateOptions) (*corev1.Secret, error)
	Update(context.Context, *corev1.Secret, metav1.UpdateOptions) (*corev1.Secret, error)
}

// AuthorityOptions configure an Authority.
type AuthorityOptions struct {
	Secrets         Secrets
	Namespace, Node string
	// Wanted reports whether the config in force lists any account. Until it does, the host is asked nothing.
	Wanted func() bool
	// Domain returns the host's cluster domain.
	Domain func() string
	Log    logrus.FieldLogger
}

// Authority is the CA that forwarded pods trust. The first replica to write it in the Secret wins, and any replica
// that has read it writes it back if it is deleted.
type Authority struct {
	options AuthorityOptions
	changes cluster.Notifier[struct{}]

	// mu guards the rest.
	mu sync.Mutex
	// current is nil until the Secret has been read or filled, and problem says why.
	current *ca
	problem string
	// serving was issued for servingFor.
	serving    *tls.Certificate
	servingFor servingKey
}

type servingKey struct {
	issuer *ca
	start  int64
	domain string
}

// NewAuthority returns an Authority that has no CA until it is run.
func NewAuthority(options AuthorityOptions) *Authority { return &Authority{options: options} }

// PEM returns the CA's certificate, or a fault for which a new copy must wait.
func (a *Authority) PEM() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == nil {
		return "", fault.Wait(fault.HostError, "the proxy for the host's API has no key yet: %s", cmp.Or(a.problem, "farnode is reading it"))
	}
	return string(a.current.certPEM), nil
}

// OnChange adds a function that hears, until ctx ends, when PEM has a new answer. It must not block.
func (a *Authority) OnChange(ctx context.Context, f func()) {
	a.changes.Subscribe(ctx, func(struct{}) { f() })
}

// Certificate returns the serving certificate for this moment.
func (a *Authority) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	start, domain := time.Now().Truncate(servingPeriod), a.options.Domain()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == nil {
		return nil, errors.New("the proxy for the host's API has no key")
	}
	if wanted := (servingKey{a.current, start.Unix(), domain}); a.servingFor != wanted {
		issued, err := a.current.issue(start, domain)
		if err != nil {
			return nil, err
		}
		a.serving, a.servingFor = issued, wanted
	}
	return a.serving, nil
}

// Run keeps the Secret and this replica in agreement, until ctx ends.
func (a *Authority) Run(ctx context.Context) {
	var due time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !a.options.Wanted() || time.Now().Before(due) {
			return
		}
		var stored *ca
		lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		err := retry.OnError(retry.DefaultRetry, lostRace, func() (err error) {
			stored, err = a.sync(ctx)
			return err
		})
		if due = time.Now().Add(syncInterval); err != nil {
			due = time.Now().Add(syncRetry)
		}
		if ctx.Err() == nil && a.take(stored, err) {
			a.changes.Notify(struct{}{})
		}
	}, wantedInterval)
}

// sync returns the CA that the Secret holds, after filling it if it holds none.
func (a *Authority) sync(ctx context.Context) (*ca, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	secret, err := a.options.Secrets.Get(ctx, marks.HostAPISecret(a.options.Node), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return a.fill(ctx, nil)
	case err != nil:
		return nil, err
	case len(secret.Data[certKey])+len(secret.Data[keyKey]) == 0:
		return a.fill(ctx, secret)
	}
	stored, err := parseCA(secret.Data[certKey], secret.Data[keyKey], time.Now())
	if err != nil {
		return nil, fmt.Errorf("its %s and %s are no CA; remove both, and farnode writes them: %w", certKey, keyKey, err)
	}
	return stored, nil
}

// fill writes the CA that running pods know, or else a new one, in an empty Secret or in place of a missing one.
func (a *Authority) fill(ctx context.Context, empty *corev1.Secret) (written *ca, err error) {
	a.mu.Lock()
	written = a.current
	a.mu.Unlock()
	if written == nil {
		if written, err = newCA(a.options.Node, time.Now()); err != nil {
			return nil, err
		}
	}
	data := map[string][]byte{certKey: written.certPEM, keyKey: written.keyPEM}
	if empty != nil {
		empty.Data = data
		_, err = a.options.Secrets.Update(ctx, empty, metav1.UpdateOptions{})
		return written, err
	}
	meta := metav1.ObjectMeta{Name: marks.HostAPISecret(a.options.Node), Labels: map[string]string{marks.InstallLabel: a.options.Node}}
	_, err = a.options.Secrets.Create(ctx, &corev1.Secret{ObjectMeta: meta, Data: data}, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) {
		err = errors.New("it is missing; farnode join or helm upgrade makes it")
	}
	return written, err
}

// take notes the outcome of a sync. After a failure, the CA that was in use stays.
func (a *Authority) take(stored *ca, err error) (changed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		problem := fmt.Sprintf("Secret %s/%s on the host: %v", a.options.Namespace, marks.HostAPISecret(a.options.Node), err)
		if apierrors.IsForbidden(err) {
			problem += "; farnode doctor prints the missing rules"
		}
		if changed = problem != a.problem; changed {
			a.options.Log.Warn("cannot read or store the key of the proxy for the host's API: " + problem)
		}
		a.problem = problem
		return changed
	}
	a.problem = ""
	if a.current != nil && bytes.Equal(a.current.certPEM, stored.certPEM) {
		return false
	}
	if a.current != nil {
		a.options.Log.Warn("the proxy for the host's API has a new CA, which the pods that already run do not trust")
	}
	a.current = stored
	return true
}
