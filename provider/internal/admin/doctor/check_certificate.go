package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// certificateMargin is less than a third of any certificate's life that is measured in days. farnode renews at a third.
const certificateMargin = 6 * time.Hour

// kubeletAttempt is the outcome of a request to farnode's kubelet API through the host's API server.
type kubeletAttempt struct {
	err error
	// expiry is that of the serving certificate, if farnode has published it.
	expiry time.Time
}

func checkCertificate(ctx context.Context, d *Doctor) []Finding {
	if findings := judgeKubeletCondition(d.node); findings != nil {
		return findings
	}
	healthz := d.Host.Core.CoreV1().RESTClient().Get().Resource("nodes").Name(d.Owner.Node).SubResource("proxy").Suffix("healthz")
	attempt := kubeletAttempt{
		expiry: inventory.HeartbeatOf(ctx, d.Host, d.Owner.Node).CertificateExpiry,
		err:    healthz.MaxRetries(0).Do(ctx).Error(),
	}
	return []Finding{judgeCertificate(d.Config.KubeletAPI, d.node, attempt, d.Host.Now())}
}

// judgeKubeletCondition returns nothing if the node says that its kubelet API is worth a request.
func judgeKubeletCondition(node *corev1.Node) []Finding {
	if node == nil || placement.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		return []Finding{skip("no farnode serves the node")}
	}
	if api := placement.NodeCondition(node, marks.KubeletAPIReady); api.Status != corev1.ConditionTrue {
		return []Finding{fail("logs and exec cannot be served: "+api.Message,
			"do what that says; or choose another signer with kubeletAPI.signerName")}
	}
	return nil
}

func judgeCertificate(api config.KubeletAPI, node *corev1.Node, attempt kubeletAttempt, now time.Time) Finding {
	// A lifetime in the config may be short on purpose.
	endsSoon := attempt.expiry.Sub(now) < certificateMargin && api.CertificateLifetime.Duration == 0
	switch err := attempt.err; {
	case apierrors.IsForbidden(err):
		return notChecked(err)
	case err != nil:
		port := cmp.Or(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port), api.Port)
		return fail("the host's API server cannot use farnode's kubelet API, so logs and exec fail: "+err.Error(), kubeletFix(err, port))
	case attempt.expiry.IsZero():
		return ok("the host's API server reaches the kubelet API, and trusts it")
	case endsSoon:
		return warn("the serving certificate ends on "+date(attempt.expiry),
			"replace the files that kubeletAPI.certFile names, or see why the signer does not renew it")
	default:
		return ok("the host's API server reaches the kubelet API, and trusts it until %s", date(attempt.expiry))
	}
}

func kubeletFix(err error, port int) string {
	switch {
	case strings.Contains(err.Error(), "x509"):
		return "the host verifies kubelets' certificates: turn kubeletAPI.selfSigned off, and use a signer or files that it trusts"
	case apierrors.IsUnauthorized(err):
		return "farnode does not know the CA of the API server's client certificate: set kubeletAPI.clientCAFile"
	default:
		return fmt.Sprintf("let the API server reach farnode's pods on port %d; "+
			"on k3s, start the servers with --egress-selector-mode=disabled", port)
	}
}
