package kubelet

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
	csrutil "k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
)

type csr = certificatesv1.CertificateSigningRequest

const (
	hostTimeout = 15 * time.Second
	// approvalInterval spaces out attempts to approve once the host has
	// forbidden one. They go on because the right may be granted later.
	approvalInterval = time.Minute
)

// requester gets certificates from a signer on the host. client-go's
// certificate manager would do, but that it cannot say what it waits for and
// asks again under a new name while a person is still to approve.
type requester struct {
	client     certificatesclient.CertificateSigningRequestInterface
	node       string
	address    net.IP
	signerName string
	lifetime   time.Duration
	// patience is how long a signer may take before it is a problem.
	patience time.Duration
}

func newRequester(o Options) *requester {
	return &requester{
		client:     o.Host.CertificatesV1().CertificateSigningRequests(),
		node:       o.NodeName,
		address:    net.ParseIP(o.Address),
		signerName: o.SignerName,
		lifetime:   o.CertificateLifetime,
		patience:   20 * time.Second,
	}
}

func (r *requester) next(ctx context.Context, current *tls.Certificate, report func(string)) (*tls.Certificate, error) {
	if err := awaitRenewal(ctx, current); err != nil {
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
	if err == nil && time.Now().After(certificate.Leaf.NotAfter) {
		err = errors.New("it has expired")
	}
	if err != nil {
		return nil, fmt.Errorf("signer %s issued an unusable certificate: %w", r.signerName, err)
	}
	return &certificate, nil
}

func (r *requester) create(ctx context.Context, keyPEM []byte) (*csr, error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	// The kubelet-serving signer takes no other subject.
	subject := &pkix.Name{CommonName: "system:node:" + r.node, Organization: []string{"system:nodes"}}
	request, err := certutil.MakeCSR(key, subject, nil, []net.IP{r.address})
	if err != nil {
		return nil, err
	}
	wanted := &csr{
		// A name that cannot be foreseen: the person who is told to approve it
		// should not find somebody else's request there.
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

// await follows our request until it has a certificate or is gone. A denied
// request is waited out too: asking again at once would overrule the denial.
func (r *requester) await(ctx context.Context, ours *csr, report func(string)) ([]byte, error) {
	var approvedAt, forbiddenAt time.Time
	pace := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 3 * time.Second}
	for {
		seen, err := r.get(ctx, ours.Name)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case apierrors.IsNotFound(err), err == nil && !sameRequest(seen, ours):
			return nil, fmt.Errorf("CertificateSigningRequest %s was deleted; making another", ours.Name)
		case err != nil:
			report(fmt.Sprintf("reading CertificateSigningRequest %s on the host: %v", ours.Name, err))
		case refusal(seen) != "":
			report(fmt.Sprintf("CertificateSigningRequest %s %s; to ask again, run: kubectl delete csr %[1]s", ours.Name, refusal(seen)))
		case len(seen.Status.Certificate) > 0:
			return seen.Status.Certificate, nil
		case condition(seen, certificatesv1.CertificateApproved) != nil:
			if approvedAt.IsZero() {
				approvedAt = time.Now()
			}
			if time.Since(approvedAt) >= r.patience {
				report(fmt.Sprintf("CertificateSigningRequest %s is approved, but signer %s has not signed it; "+
					"set kubeletAPI.signerName to a signer that the host runs", ours.Name, r.signerName))
			}
		case time.Since(forbiddenAt) >= approvalInterval:
			err := r.approve(ctx, seen)
			if apierrors.IsForbidden(err) {
				forbiddenAt = time.Now()
			}
			if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
				report(fmt.Sprintf("farnode could not approve its request (%s); run on the host: kubectl certificate approve %s",
					shortReason(err), ours.Name))
			}
		}
		if err := sleep(ctx, pace.Step()); err != nil {
			return nil, err
		}
	}
}

func (r *requester) get(ctx context.Context, name string) (*csr, error) {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	return r.client.Get(ctx, name, metav1.GetOptions{})
}

// approve sends back the UID and resourceVersion that were checked, so it
// cannot land on another request that has taken the name since.
func (r *requester) approve(ctx context.Context, checked *csr) error {
	checked.Status.Conditions = append(checked.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type:    certificatesv1.CertificateApproved,
		Status:  corev1.ConditionTrue,
		Reason:  "FarnodeApproved",
		Message: "farnode approved its own serving certificate for node " + r.node,
	})
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	_, err := r.client.UpdateApproval(ctx, checked.Name, checked, metav1.UpdateOptions{})
	return err
}

func sameRequest(seen, ours *csr) bool {
	return seen.UID == ours.UID && seen.Spec.SignerName == ours.Spec.SignerName && bytes.Equal(seen.Spec.Request, ours.Spec.Request)
}

// refusal says why a request will never be signed, or is empty.
func refusal(request *csr) string {
	if c := condition(request, certificatesv1.CertificateDenied); c != nil {
		return fmt.Sprintf("was denied (%s: %s)", c.Reason, c.Message)
	}
	if c := condition(request, certificatesv1.CertificateFailed); c != nil {
		return fmt.Sprintf("failed (%s: %s)", c.Reason, c.Message)
	}
	return ""
}

func condition(request *csr, kind certificatesv1.RequestConditionType) *certificatesv1.CertificateSigningRequestCondition {
	for i, c := range request.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &request.Status.Conditions[i]
		}
	}
	return nil
}

// shortReason keeps the usual case brief, so that the command stands out.
func shortReason(err error) string {
	if apierrors.IsForbidden(err) {
		return "it lacks the right"
	}
	return err.Error()
}
