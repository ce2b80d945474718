package doctor

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// credentialsMargin leaves time to ask the remote's owner for new ones.
const credentialsMargin = 14 * 24 * time.Hour

func checkCredentials(_ context.Context, d *Doctor) []Finding {
	return []Finding{judgeCredentials(d.attempt, d.installer(), d.attempt.clock.Now())}
}

func judgeCredentials(attempt remoteAttempt, by installer, now time.Time) Finding {
	renew := "store new ones: " + by.again(" --remote-context CONTEXT, or with --remote-kubeconfig FILE")
	switch err := attempt.err; {
	case errors.Is(err, install.ErrNotSelfContained), errors.Is(err, install.ErrNoCredentials):
		return skip("%v; give --remote-kubeconfig", err)
	case !attempt.sent && apierrors.IsForbidden(err):
		return notChecked(err)
	case !attempt.sent:
		return fail(err.Error(), renew)
	case attempt.expired(now):
		return fail("they expired on "+date(attempt.expiry), renew)
	case apierrors.IsUnauthorized(err):
		return fail("the remote does not accept them; the account or its token may have been deleted", renew)
	case !attempt.answered():
		return skip("the remote does not answer")
	case attempt.expiry.IsZero():
		return ok("the remote accepts them, and they name no end")
	case attempt.expiry.Sub(now) < credentialsMargin:
		return warn("they expire on "+date(attempt.expiry), renew)
	default:
		return ok("the remote accepts them until %s", date(attempt.expiry))
	}
}
