package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
	csrutil "k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/server/serving"
)

type csr = certificatesv1.CertificateSigningRequest

const (
	hostTimeout = 15 * time.Second
	// approvalInterval spaces out attempts to approve once the host has
	// forbidden one. They go on because the permission may be granted later.
	approvalInterval = time.Minute
)

// csrSource gets certificates from a signer on the host. client-go's
// certificate manager does not fit: it cannot say what it waits for, and it asks
// again under a new name while a person has yet to approve.
type csrSource struct {
	client     certificatesclient.CertificateSigningRequestInterface
	clock      *cluster.Clock
	node       string
	address    net.IP
	signerName string
	lifetime   time.Duration
	// signerTimeout is how long a signer may take before it is a problem.
	signerTimeout time.Duration
}

func newCSRSource(o Options) *csrSource {
	return &csrSource{
		client:        o.Host.CertificatesV1().CertificateSigningRequests(),
		clock:         o.HostClock,
		node:          o.NodeName,
		address:       net.ParseIP(o.Address),
		signerName:    o.SignerName,
		lifetime:      o.CertificateLifetime,
		signerTimeout: 20 * time.Second,
	}
}

// Next implements serving.Source.
func (r *csrSource) Next(ctx context.Context, current *tls.Certificate, report func(string)) (*tls.Certificate, error) {
	if err := serving.AwaitRenewal(ctx, current, r.clock.Now()); err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	ours, err := r.create(ctx, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("creating a CertificateSigningRequest on the host: %w", err)
	}
	certPEM, err := r.await(ctx, ours, report)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err == nil && r.clock.Now().After(certificate.Leaf.NotAfter) {
		err = errors.New("it has expired")
	}
	if err != nil {
		return nil, fmt.Errorf("signer %s issued an unusable certificate: %w", r.signerName, err)
	}
	return &certificate, nil
}

func (r *csrSource) create(ctx context.Context, keyPEM []byte) (*csr, error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	// The kubelet-serving signer takes no other subject. The certificate policy in admin/install takes no other layout or kind of key.
	subject := &pkix.Name{CommonName: "system:node:" + r.node, Organization: []string{"system:nodes"}}
	request, err := certutil.MakeCSR(key, subject, nil, []net.IP{r.address})
	if err != nil {
		return nil, err
	}
	wanted := &csr{
		// The name cannot be foreseen, so the person who is told to approve it
		// will not find somebody else's request there.
		ObjectMeta: metav1.ObjectMeta{GenerateName: "farnode-" + r.node + "-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    request,
			SignerName: r.signerName,
			Usages: []certificatesv1.KeyUsage{
				certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageServerAuth,
			},
		},
	}
	if r.lifetime != 0 {
		wanted.Spec.ExpirationSeconds = csrutil.DurationToExpirationSeconds(r.lifetime)
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	created, err := r.client.Create(ctx, wanted, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	wanted.ObjectMeta = created.ObjectMeta
	return wanted, nil
}
