package serving

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// SelfSigned is a [Source] of certificates that last a year and that nobody can verify.
type SelfSigned struct {
	// Host is the IP or DNS name in the certificate.
	Host string
}

// Next implements [Source].
func (s SelfSigned) Next(ctx context.Context, current *tls.Certificate, _ func(string)) (*tls.Certificate, error) {
	if err := AwaitRenewal(ctx, current, time.Now()); err != nil {
		return nil, err
	}
	return selfSign(s.Host, 365*24*time.Hour)
}

// selfSign returns a chain of a certificate and a new CA, whose key is dropped once it has signed.
func selfSign(host string, lifetime time.Duration) (*tls.Certificate, error) {
	chainPEM, keyPEM, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
	if err != nil {
		return nil, fmt.Errorf("making a self-signed certificate: %w", err)
	}
	certificate, err := tls.X509KeyPair(chainPEM, keyPEM)
	return &certificate, err
}
