package webhook

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// A successor's CA is published long before its certificate is served, so no
// API server meets a certificate that it does not trust yet.
const (
	lifetime     = 360 * 24 * time.Hour
	publishAfter = lifetime / 2
	switchAfter  = lifetime * 3 / 4
)

// certificates holds the serving certificate and, for a time, its successor.
// Each has a CA of its own, whose key is dropped once it has signed.
type certificates struct {
	serverName string

	mu            sync.RWMutex
	current, next *issued
}

type issued struct {
	certificate tls.Certificate
	caPEM       []byte
	at          time.Time
}

// renew takes whichever step of the rotation is due.
func (c *certificates) renew(now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || (c.next == nil && now.Sub(c.current.at) >= publishAfter) {
		next, err := issue(c.serverName, now)
		if err != nil {
			return fmt.Errorf("making a certificate: %w", err)
		}
		c.next = next
	}
	if c.current == nil || now.Sub(c.current.at) >= switchAfter {
		c.current, c.next = c.next, nil
	}
	return nil
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return &c.current.certificate, nil
}

// bundle is the CAs that the API server should trust.
func (c *certificates) bundle() []byte {
	c.mu.RLock()
	defer c.mu.RUnlock()
	bundle := append([]byte(nil), c.current.caPEM...)
	if c.next != nil {
		bundle = append(bundle, c.next.caPEM...)
	}
	return bundle
}

func issue(serverName string, now time.Time) (*issued, error) {
	chainPEM, keyPEM, err := certutil.GenerateSelfSignedCertKeyWithOptions(
		certutil.SelfSignedCertKeyOptions{Host: serverName, MaxAge: lifetime})
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(chainPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	ca := certificate.Certificate[len(certificate.Certificate)-1]
	return &issued{
		certificate: certificate,
		caPEM:       pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: ca}),
		// Certificates expire by the wall clock, which goes on while a machine sleeps.
		at: now.Round(0),
	}, nil
}
