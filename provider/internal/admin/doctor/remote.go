package doctor

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// credentialsMargin leaves time to ask the remote's owner for new ones.
const credentialsMargin = 14 * 24 * time.Hour

// checkRemote weighs two witnesses: this machine with farnode's credentials, and farnode itself, whose network may differ.
func (d *Doctor) checkRemote(ctx context.Context) {
	reach, credentials := d.check("reach"), d.check("credentials")
	seen := placement.NodeCondition(d.node, marks.RemoteReachable)
	if placement.NodeCondition(d.node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		seen = corev1.NodeCondition{}
	}
	renew := "store new ones: " + d.again(" --remote-context CONTEXT, or with --remote-kubeconfig FILE")
	remote, err := d.AsFarnode(ctx)
	answered := remote != nil && (err == nil || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err))

	switch {
	case seen.Status == corev1.ConditionFalse && (!answered || seen.Reason != "Unauthorized" && seen.Reason != "Forbidden"):
		reach.fail("farnode cannot reach the remote: "+seen.Message, d.reachFix(seen.Message))
	case seen.Status == corev1.ConditionFalse && err == nil:
		reach.fail("the remote turns farnode away: "+seen.Message, "the stored credentials work, and farnode takes them up within about a minute")
	case answered:
		reach.ok("the remote answers at %s", remote.URL().Host)
	case seen.Status == corev1.ConditionTrue && remote != nil:
		reach.warn("farnode reaches the remote, but this machine does not: "+err.Error(), "if the remote has not just gone, run doctor from the host's network")
	case seen.Status == corev1.ConditionTrue:
		reach.ok("farnode reaches the remote")
	case remote != nil:
		reach.fail("the remote cannot be reached: "+err.Error(), d.reachFix(err.Error()))
	}

	switch {
	case errors.Is(err, install.ErrNotSelfContained), errors.Is(err, install.ErrNoCredentials):
		credentials.skip("%v; give --remote-kubeconfig", err)
	case remote == nil && apierrors.IsForbidden(err):
		credentials.cannot(err)
	case remote == nil:
		credentials.fail(err.Error(), renew)
	case !remote.Expiry().IsZero() && remote.Expiry().Before(time.Now()):
		credentials.fail("they expired on "+date(remote.Expiry()), renew)
	case apierrors.IsUnauthorized(err):
		credentials.fail("the remote does not accept them; the account or its token may have been deleted", renew)
	case !answered:
		credentials.skip("the remote does not answer")
	case remote.Expiry().IsZero():
		d.remote = remote
		credentials.ok("the remote accepts them, and they name no end")
	case time.Until(remote.Expiry()) < credentialsMargin:
		d.remote = remote
		credentials.warn("they expire on "+date(remote.Expiry()), renew)
	default:
		d.remote = remote
		credentials.ok("the remote accepts them until %s", date(remote.Expiry()))
	}
}

func (d *Doctor) reachFix(cause string) string {
	if strings.Contains(cause, "x509") {
		return "the kubeconfig's CA, or its address, does not fit the remote's certificate; store a new one: " + d.again(" --remote-context CONTEXT")
	}
	return "let the host's pods reach the remote's API server; if it has another address for them: " + d.again(" --remote-context CONTEXT --remote-server URL")
}
