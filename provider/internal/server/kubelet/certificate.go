package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
)

// certificateSource is one of the ways to get a serving certificate.
type certificateSource interface {
	// next blocks until it has a certificate to follow current, which is nil
	// the first time. It reports whatever it waits for that needs a person.
	next(ctx context.Context, current *tls.Certificate, report func(problem string)) (*tls.Certificate, error)
}

// servingCertificate holds the certificate that new connections get.
type servingCertificate struct {
	source  certificateSource
	current atomic.Pointer[tls.Certificate]
	log     logrus.FieldLogger
}

func newServingCertificate(o Options) (*servingCertificate, error) {
	c := &servingCertificate{log: o.Log}
	switch {
	case o.CertFile != "":
		files, err := newCertificateFiles(o)
		if err != nil {
			return nil, err
		}
		c.source = files
	case o.SelfSigned:
		c.source = selfSigner{address: o.Address}
	default:
		c.source = newRequester(o)
	}
	return c, nil
}

func (c *servingCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := c.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("no serving certificate yet")
}

// keep gets a certificate and each of its successors, until ctx ends.
func (c *servingCertificate) keep(ctx context.Context, notice func(problem string)) {
	var last string
	report := func(problem string) {
		if problem != last {
			last = problem
			problem = c.state() + ": " + problem
			c.log.Warn("Kubelet API: " + problem)
			notice(problem)
		}
	}

	notice(c.state())
	backoff := retryBackoff()
	for {
		next, err := c.source.next(ctx, c.current.Load(), report)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			report(err.Error())
			if sleep(ctx, backoff.Step()) != nil {
				return
			}
			continue
		}
		c.current.Store(next)
		c.log.WithField("expires", next.Leaf.NotAfter.UTC().Format(time.RFC3339)).Info("The kubelet API has a serving certificate")
		last, backoff = "", retryBackoff()
		notice("")
	}
}

func (c *servingCertificate) state() string {
	current := c.current.Load()
	if current == nil {
		return "no serving certificate yet"
	}
	return "the serving certificate is valid until " + current.Leaf.NotAfter.UTC().Format(time.RFC3339)
}

func retryBackoff() wait.Backoff {
	return wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.1, Steps: 10, Cap: time.Minute}
}

// awaitRenewal returns when two thirds of current's life have passed, or at
// once if there is none.
func awaitRenewal(ctx context.Context, current *tls.Certificate) error {
	if current == nil {
		return nil
	}
	due := current.Leaf.NotAfter.Add(-current.Leaf.NotAfter.Sub(current.Leaf.NotBefore) / 3)
	// Signers backdate, so a short-lived certificate can be due on arrival.
	return sleep(ctx, max(time.Until(due), time.Second))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// selfSigner makes certificates that last a year and that nobody can verify.
type selfSigner struct{ address string }

func (s selfSigner) next(ctx context.Context, current *tls.Certificate, _ func(string)) (*tls.Certificate, error) {
	if err := awaitRenewal(ctx, current); err != nil {
		return nil, err
	}
	certPEM, keyPEM, err := certutil.GenerateSelfSignedCertKey(s.address, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("making a self-signed certificate: %w", err)
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	return &certificate, err
}
