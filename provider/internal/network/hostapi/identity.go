package hostapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// Whose a token is never changes, and the index says whether that pod lives. A review is renewed only to learn that the token
// has expired or been revoked, so a pod that calls now and then need not wait for one.
const (
	reviewRenewal = 30 * time.Second
	reviewExpiry  = 5 * time.Minute
	maxUIDLength  = 64
)

// caller is the remote pod that a token is bound to.
type caller struct {
	pod types.NamespacedName
	uid types.UID
	// firstSeen is when the token was first reviewed.
	firstSeen time.Time
}

// identify says whose the token of a request is.
func (p *Proxy) identify(r *http.Request, from *source) (caller, *refusal) {
	token := tokenOf(r.Header)
	if token == "" {
		return caller{}, unauthorized(refusedNoToken, "the request has no bearer token; send the one in /var/run/secrets/kubernetes.io/serviceaccount")
	}
	return from.callers.get(r.Context(), sha256.Sum256([]byte(token)), func(ctx context.Context, last caller) (caller, *refusal) {
		who, refused := p.review(ctx, token, from)
		if who.firstSeen = last.firstSeen; who.firstSeen.IsZero() {
			who.firstSeen = time.Now()
		}
		return who, refused
	})
}

func (p *Proxy) review(ctx context.Context, token string, from *source) (caller, *refusal) {
	if !from.reviews.Allow() {
		return caller{}, tooMany("this pod has presented too many different tokens")
	}
	if p.reviewLimit.Wait(ctx) != nil {
		return caller{}, tooMany("too many tokens wait for a review")
	}
	p.options.Metrics.Reviews.Inc()
	user, err := p.options.Review(ctx, token)
	switch {
	case errors.Is(err, cluster.ErrTokenRejected):
		return caller{}, unauthorized(refusedToken, "the remote does not accept the token: it is not the remote's, it has expired, or its pod has gone")
	case err != nil:
		return caller{}, unavailable("the remote cannot say whose the token is; farnode's log has the cause").because(err)
	default:
		return callerOf(user)
	}
}

// callerOf reads what the remote says of a token.
func callerOf(user authenticationv1.UserInfo) (caller, *refusal) {
	namespace, _, err := serviceaccount.SplitUsername(user.Username)
	names, uids := user.Extra[serviceaccount.PodNameKey], user.Extra[serviceaccount.PodUIDKey]
	namesOnePod := len(names) == 1 && len(uids) == 1
	if err != nil || !namesOnePod || len(validation.IsDNS1123Subdomain(names[0])) > 0 || len(uids[0]) > maxUIDLength {
		return caller{}, forbidden(refusedToken, "the token is bound to no pod")
	}
	return caller{pod: types.NamespacedName{Namespace: namespace, Name: names[0]}, uid: types.UID(uids[0])}, nil
}
