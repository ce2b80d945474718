package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// remoteAttempt is the outcome of one request from this machine with farnode's credentials.
type remoteAttempt struct {
	// sent is false if the credentials could not be read.
	sent bool
	err  error
	// address is the remote's, and expiry the end of the credentials, if they name one.
	address string
	expiry  time.Time
	// clock is the remote's, by which they end.
	clock *cluster.Clock
}

func (a remoteAttempt) answered() bool {
	refused := apierrors.IsUnauthorized(a.err) || apierrors.IsForbidden(a.err)
	gotStatus := a.err == nil || refused
	return a.sent && gotStatus
}

// accepted reports whether later checks can use the credentials.
func (a remoteAttempt) accepted(now time.Time) bool {
	return a.answered() && !apierrors.IsUnauthorized(a.err) && !a.expired(now)
}

func (a remoteAttempt) expired(now time.Time) bool { return !a.expiry.IsZero() && a.expiry.Before(now) }

func checkReach(ctx context.Context, d *Doctor) []Finding {
	remote, err := d.AsFarnode(ctx)
	d.attempt = remoteAttempt{err: err}
	if remote != nil {
		d.attempt = remoteAttempt{sent: true, err: err, address: remote.URL().Host, expiry: remote.Expiry(), clock: remote.Clock()}
	}
	if d.attempt.accepted(d.attempt.clock.Now()) {
		d.remote = remote
	}
	return judgeReach(d.node, d.attempt, d.installer())
}

// judgeReach compares what this machine found with what farnode reports on the node, since their networks may differ.
func judgeReach(node *corev1.Node, attempt remoteAttempt, by installer) []Finding {
	reported := placement.NodeCondition(node, marks.RemoteReachable)
	if placement.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		// No farnode keeps the report current.
		reported = corev1.NodeCondition{}
	}
	farnodeReaches := reported.Status == corev1.ConditionTrue
	farnodeFails := reported.Status == corev1.ConditionFalse
	farnodeRefused := slices.Contains([]string{"Unauthorized", "Forbidden", "NamespaceDeleted"}, reported.Reason)
	onlyCredentialsFail := farnodeRefused && attempt.answered()
	switch {
	case farnodeFails && !onlyCredentialsFail:
		return []Finding{fail("farnode cannot reach the remote: "+reported.Message, reachFix(reported.Message, by))}
	case farnodeFails && attempt.err == nil:
		return []Finding{fail("the remote turns farnode away: "+reported.Message,
			"the stored credentials work, and farnode takes them up within about a minute")}
	case attempt.answered():
		return []Finding{ok("the remote answers at %s", attempt.address)}
	case farnodeReaches && attempt.sent:
		return []Finding{warn("farnode reaches the remote, but this machine does not: "+attempt.err.Error(),
			"if the remote has not just gone, run doctor from the host's network")}
	case farnodeReaches:
		return []Finding{ok("farnode reaches the remote")}
	case attempt.sent:
		return []Finding{fail("the remote cannot be reached: "+attempt.err.Error(), reachFix(attempt.err.Error(), by))}
	}
	return nil
}

func reachFix(cause string, by installer) string {
	if strings.Contains(cause, "credential plugin") {
		return "mend that plugin, whose errors are in farnode's log; or store other credentials: " + by.again(" --remote-context CONTEXT")
	}
	if strings.Contains(cause, "x509") {
		return "the kubeconfig's CA, or its address, does not fit the remote's certificate; store a new one: " +
			by.again(" --remote-context CONTEXT")
	}
	return "let the host's pods reach the remote's API server; if it has another address for them: " +
		by.again(" --remote-context CONTEXT --remote-server URL")
}
