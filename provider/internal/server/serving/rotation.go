package serving

import (
	"crypto/tls"
	"encoding/pem"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// A successor's CA is published long before its certificate is served, so no
// client meets a certificate that it does not trust yet.
const (
	rotationLifetime = 360 * 24 * time.Hour
	publishAfter     = rotationLifetime / 2
	switchAfter      = rotationLifetime * 3 / 4
)

// Rotation holds a serving certificate and, for a time, its successor. Each has a CA
// of its own. The owner calls Renew now and then, and publishes CABundle to the clients.
type Rotation struct {
	host string

	mu            sync.RWMutex
	current, next *issued
}

type issued struct {
	certificate *tls.Certificate
	caPEM       []byte
	at          time.Time
}

// NewRotation makes the first certificate for an IP or a DNS name.
func NewRotation(host string) (*Rotation, error) {
	first, err := issue(host, time.Now())
	if err != nil {
		return nil, err
	}
	return &Rotation{host: host, current: first}, nil
}

// Renew takes whichever step of the rotation is due.
func (r *Rotation) Renew(now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	age := now.Sub(r.current.at)
	if r.next == nil && age >= publishAfter {
		next, err := issue(r.host, now)
		if err != nil {
			return err
		}
		r.next = next
	}
	if age >= switchAfter {
		r.current, r.next = r.next, nil
	}
	return nil
}

// Get is for [Options.GetCertificate].
func (r *Rotation) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.current.certificate, nil
}

// CABundle returns the CAs that clients should trust, as PEM.
func (r *Rotation) CABundle() []byte {
	r.mu.RLock()
	defer r.mu.RUnlock()
	bundle := append([]byte(nil), r.current.caPEM...)
	if r.next != nil {
		bundle = append(bundle, r.next.caPEM...)
	}
	return bundle
}

func issue(host string, now time.Time) (*issued, error) {
	certificate, err := selfSign(host, rotationLifetime)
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
