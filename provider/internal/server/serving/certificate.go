package serving

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"
)

var errNoCertificate = errors.New("no serving certificate yet")

// Source is one way to get serving certificates.
type Source interface {
	// Next blocks until it has a certificate to follow current, which is nil the
	// first time. It reports whatever it waits for that needs a person.
	Next(ctx context.Context, current *tls.Certificate, report func(problem string)) (*tls.Certificate, error)
}

// Certificate holds the certificate that new connections get, and renews it from a [Source].
type Certificate struct {
	// Name is that of the server, for the log, such as "kubelet API".
	Name   string
	Source Source
	Log    logrus.FieldLogger

	current atomic.Pointer[tls.Certificate]
}

// Get is for [Options.GetCertificate].
func (c *Certificate) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := c.current.Load(); current != nil {
		return current, nil
	}
	return nil, errNoCertificate
}

// Expiry returns when the certificate ends, or the zero time if there is none yet.
func (c *Certificate) Expiry() time.Time {
	if current := c.current.Load(); current != nil {
		return current.Leaf.NotAfter
	}
	return time.Time{}
}

// State says in words whether there is a certificate, and until when.
func (c *Certificate) State() string {
	expiry := c.Expiry()
	if expiry.IsZero() {
		return errNoCertificate.Error()
	}
	return "the serving certificate is valid until " + expiry.UTC().Format(time.RFC3339)
}

// Run gets a certificate and each of its successors, until ctx ends. It calls
// notify with each new problem, and with "" when there is none.
func (c *Certificate) Run(ctx context.Context, notify func(problem string)) {
	notify(c.State())
	for c.renew(ctx, c.reporter(notify)) == nil {
		c.Log.WithField("expires", c.Expiry().UTC().Format(time.RFC3339)).Infof("The %s has a serving certificate", c.Name)
		notify("")
	}
}

// renew retries until it has the next certificate. It fails only when ctx ends.
func (c *Certificate) renew(ctx context.Context, report func(problem string)) error {
	return RetryDelay(time.Second).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		next, err := c.Source.Next(ctx, c.current.Load(), report)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if err != nil {
			report(err.Error())
			return false, nil
		}
		c.current.Store(next)
		return true, nil
	})
}

// reporter returns a function that logs and passes on a problem, unless it repeats the last one.
func (c *Certificate) reporter(notify func(problem string)) func(problem string) {
	var last string
	return func(problem string) {
		if problem == last {
			return
		}
		last = problem
		message := c.State() + ": " + problem
		c.Log.Warnf("%s: %s", capitalized(c.Name), message)
		notify(message)
	}
}

func capitalized(name string) string {
	first := min(len(name), 1)
	return strings.ToUpper(name[:first]) + name[first:]
}

// RetryDelay returns the delays between attempts at something that a server
// needs. They start at first, and double up to a minute.
func RetryDelay(first time.Duration) wait.DelayFunc {
	return wait.Backoff{Duration: first, Factor: 2, Jitter: 0.1, Steps: 10, Cap: time.Minute}.DelayFunc()
}

// AwaitRenewal returns when two thirds of current's life have gone by, or at once if it is nil. now is by the signer's clock.
func AwaitRenewal(ctx context.Context, current *tls.Certificate, now time.Time) error {
	if current == nil {
		return nil
	}
	lifetime := current.Leaf.NotAfter.Sub(current.Leaf.NotBefore)
	due := current.Leaf.NotAfter.Add(-lifetime / 3)
	// Signers backdate, so a short-lived certificate can be due on arrival.
	delay := max(due.Sub(now), time.Second)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
