package cluster

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"
)

// maxPause bounds how long one answer holds up all other requests. Its own request waits in full.
const maxPause = 5 * time.Second

// retryAfterLimiter is a rate limit that also pauses when the server asks. client-go delays only the
// request that was turned away, while every other worker would go on sending.
type retryAfterLimiter struct {
	flowcontrol.RateLimiter
	next http.RoundTripper
	// until is when the pause ends.
	until atomic.Pointer[time.Time]
}

func newRetryAfterLimiter(next http.RoundTripper, qps int) *retryAfterLimiter {
	l := &retryAfterLimiter{RateLimiter: flowcontrol.NewTokenBucketRateLimiter(float32(qps), 2*qps), next: next}
	l.until.Store(&time.Time{})
	return l
}

// RoundTrip heeds only writes. A server also turns away the reads of one kind whose cache it cannot
// fill, as with a broken conversion webhook, and that must hold up no other kind.
func (l *retryAfterLimiter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusTooManyRequests || request.Method == http.MethodGet {
		return response, err
	}
	// An admission webhook may answer 429 about one object, but names no time.
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		pause := min(time.Duration(seconds)*time.Second, maxPause)
		if pause > l.remainingPause() {
			l.until.Store(new(time.Now().Add(pause)))
		}
	}
	return response, nil
}

func (l *retryAfterLimiter) remainingPause() time.Duration { return time.Until(*l.until.Load()) }

// Wait sits out the pause, which may grow meanwhile, and then the rate limit.
func (l *retryAfterLimiter) Wait(ctx context.Context) error {
	pauseIsOver := func(context.Context) (bool, error) { return l.remainingPause() <= 0, nil }
	if err := wait.DelayFunc(l.remainingPause).Until(ctx, true, true, pauseIsOver); err != nil {
		return err
	}
	return l.RateLimiter.Wait(ctx)
}
