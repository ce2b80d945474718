package kubelet

import (
	"bytes"
	"context"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// csrState is how far a CertificateSigningRequest has got.
type csrState string

const (
	csrPending  csrState = "pending"
	csrApproved csrState = "approved"
	csrIssued   csrState = "issued"
	csrRefused  csrState = "refused"
	// csrGone means that our request was deleted, whether or not another has taken its name.
	csrGone csrState = "gone"
)

// stateOf judges what the host has under our request's name, which is nil if it has nothing.
func stateOf(seen, ours *csr) csrState {
	switch {
	case seen == nil || !sameRequest(seen, ours):
		return csrGone
	case refusal(seen) != "":
		return csrRefused
	case len(seen.Status.Certificate) > 0:
		return csrIssued
	case condition(seen, certificatesv1.CertificateApproved) != nil:
		return csrApproved
	default:
		return csrPending
	}
}

// await follows our request until it has a certificate or is gone. A denied
// request is waited out too: asking again at once would overrule the denial.
func (r *csrSource) await(ctx context.Context, ours *csr, report func(string)) ([]byte, error) {
	request := &openRequest{source: r, ours: ours, report: report, madeAt: time.Now()}
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 3 * time.Second}
	err := backoff.DelayFunc().Until(ctx, true, true, request.poll)
	return request.certPEM, err
}

// openRequest is what await remembers between polls.
type openRequest struct {
	source *csrSource
	ours   *csr
	report func(problem string)

	madeAt, approvedAt, forbiddenAt time.Time
	certPEM                         []byte
}

func (o *openRequest) poll(ctx context.Context) (issued bool, err error) {
	name := o.ours.Name
	seen, err := o.source.get(ctx, name)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err != nil {
		o.report(fmt.Sprintf("reading CertificateSigningRequest %s on the host: %v", name, err))
		return false, nil
	}
	switch stateOf(seen, o.ours) {
	case csrGone:
		return false, fmt.Errorf("CertificateSigningRequest %s was deleted; making another", name)
	case csrRefused:
		o.report(fmt.Sprintf("CertificateSigningRequest %s %s; to ask again, run: kubectl delete csr %[1]s", name, refusal(seen)))
	case csrPending:
		o.tryToApprove(ctx, seen)
	case csrApproved:
		o.reportSlowSigner()
	case csrIssued:
		o.certPEM = seen.Status.Certificate
		return true, nil
	}
	return false, nil
}

func (o *openRequest) tryToApprove(ctx context.Context, seen *csr) {
	if time.Since(o.forbiddenAt) < approvalInterval {
		return
	}
	err := o.source.approve(ctx, seen)
	if apierrors.IsForbidden(err) {
		o.forbiddenAt = time.Now()
	}
	// The certificate policy refuses until the kubelet has reported the address of a new pod.
	tooEarly := apierrors.IsInvalid(err) && time.Since(o.madeAt) < o.source.signerTimeout
	willPass := apierrors.IsConflict(err) || tooEarly
	needsPerson := err != nil && !willPass && ctx.Err() == nil
	if needsPerson {
		o.report(fmt.Sprintf("farnode could not approve its request (%s); run on the host: kubectl certificate approve %s",
			shortReason(err), o.ours.Name))
	}
}

func (o *openRequest) reportSlowSigner() {
	if o.approvedAt.IsZero() {
		o.approvedAt = time.Now()
	}
	if time.Since(o.approvedAt) >= o.source.signerTimeout {
		o.report(fmt.Sprintf("CertificateSigningRequest %s is approved, but signer %s has not signed it; "+
			"set kubeletAPI.signerName to a signer that the host runs", o.ours.Name, o.source.signerName))
	}
}

// get returns nil if there is no such request.
func (r *csrSource) get(ctx context.Context, name string) (*csr, error) {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	request, err := r.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return request, err
}

// approve sends back the UID and resourceVersion that were checked, so it
// cannot land on another request that has taken the name since.
func (r *csrSource) approve(ctx context.Context, checked *csr) error {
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
