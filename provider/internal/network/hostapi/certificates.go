package hostapi

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/farnode/farnode/provider/config"
)

const (
	// caYears outlasts any job. Clients read ca.crt once, so a CA cannot be renewed under them.
	caYears = 100
	// A serving certificate is used for one servingPeriod, and is good for clockLeeway before and after.
	servingPeriod = 30 * 24 * time.Hour
	clockLeeway   = 7 * 24 * time.Hour
	serviceName   = "kubernetes.default.svc"
)

// ca is what the Secret holds.
type ca struct {
	certPEM, keyPEM []byte
	parsed          tls.Certificate
}

func newCA(node string, now time.Time) (*ca, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// A common name has at most 64 characters, and a node's name may have more.
		Subject:   pkix.Name{CommonName: "farnode host API CA", OrganizationalUnit: []string{node[:min(len(node), 64)]}},
		NotBefore: now.Add(-clockLeeway), NotAfter: now.AddDate(caYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certPEM, certErr := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	return parseCA(certPEM, keyPEM, now)
}

// parseCA keeps only the certificate of certPEM, which goes to the remote, whatever else somebody has put there.
func parseCA(certPEM, keyPEM []byte, now time.Time) (*ca, error) {
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	switch {
	case err != nil:
		return nil, err
	case !parsed.Leaf.IsCA:
		return nil, errors.New("the certificate is not a CA's")
	case now.After(parsed.Leaf.NotAfter):
		return nil, errors.New("the certificate has expired")
	}
	certPEM, err = certutil.EncodeCertificates(parsed.Leaf)
	return &ca{certPEM, keyPEM, parsed}, err
}

// issue returns the serving certificate of the period that begins at start. It draws nothing at random,
// so that every replica has the same one with nothing more to store.
func (c *ca) issue(start time.Time, domain string) (*tls.Certificate, error) {
	const keySize, serialSize = 32, 16
	seed, err := hkdf.Key(sha256.New, c.keyPEM, nil, "farnode serving "+strconv.FormatInt(start.Unix(), 10)+" "+domain, keySize+serialSize)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:keySize])
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		SerialNumber: new(big.Int).SetBytes(seed[keySize:]), Subject: pkix.Name{CommonName: serviceName},
		DNSNames:  slices.Compact([]string{"kubernetes", "kubernetes.default", serviceName, serviceName + "." + config.DefaultDomain, serviceName + "." + domain}),
		NotBefore: start.Add(-clockLeeway), NotAfter: start.Add(servingPeriod + clockLeeway),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	// With no source of randomness, the signature is that of RFC 6979.
	der, err := x509.CreateCertificate(nil, template, c.parsed.Leaf, key.Public(), c.parsed.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
