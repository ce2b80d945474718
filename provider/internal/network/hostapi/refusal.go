package hostapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	retryAfter = time.Second
	// limitPause slows a client that does not heed Retry-After, whose refusals would otherwise take farnode's CPU.
	limitPause = 250 * time.Millisecond
)

// result is what became of a request. It labels the metric.
type result string

const (
	forwarded result = "forwarded"
	// failed says that farnode could not decide the request, or could not send it on.
	failed result = "unavailable"

	refusedNoToken result = "no_token"
	refusedToken   result = "bad_token"
	refusedPod     result = "unknown_pod"
	refusedEnded   result = "pod_ended"
	refusedAccount result = "unlisted"
	refusedSource  result = "wrong_source"
	refusedRequest result = "forbidden_request"
	refusedLimit   result = "limit"
)

// refusal is an answer of the proxy's own. Clients give up on 401 and 403, so whatever may pass by itself is 429 or 503.
type refusal struct {
	result  result
	code    int
	reason  metav1.StatusReason
	message string
	// cause is for the log only.
	cause error
	// early says that it may be only because the index is behind.
	early bool
	// mayHaveRun says that the host may have carried the request out, so the client must not be asked to repeat it.
	mayHaveRun bool
}

// clientGone is neither counted nor logged.
var clientGone = unavailable("the request was cancelled")

func unauthorized(r result, message string) *refusal {
	return &refusal{result: r, code: http.StatusUnauthorized, reason: metav1.StatusReasonUnauthorized, message: message}
}

func forbidden(r result, format string, args ...any) *refusal {
	return &refusal{result: r, code: http.StatusForbidden, reason: metav1.StatusReasonForbidden, message: fmt.Sprintf(format, args...)}
}

func tooMany(format string, args ...any) *refusal {
	return &refusal{result: refusedLimit, code: http.StatusTooManyRequests, reason: metav1.StatusReasonTooManyRequests, message: fmt.Sprintf(format, args...)}
}

func unavailable(format string, args ...any) *refusal {
	return &refusal{result: failed, code: http.StatusServiceUnavailable, reason: metav1.StatusReasonServiceUnavailable, message: fmt.Sprintf(format, args...)}
}

func (r *refusal) because(cause error) *refusal {
	r.cause = cause
	return r
}

func (r *refusal) forNow() *refusal {
	r.early = true
	return r
}

func (r *refusal) mayPass() bool { return r.result == failed || r.result == refusedLimit }

// refuse answers with a Status, as an API server would.
func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request, conn *connection, refused *refusal) {
	if refused != clientGone {
		p.record(conn.source, refused)
	}
	pending, limit := conn.source.refusing.Add(1), int32(maxRefusing)
	defer conn.source.refusing.Add(-1)
	defer p.refusing.Add(-1)
	if p.refusing.Add(1) > allRefusing {
		limit = 1
	}
	if pending > limit {
		_ = conn.Close()
		return
	}
	if refused.result == refusedLimit && pending <= maxRefusing/2 {
		select {
		case <-r.Context().Done():
		case <-time.After(limitPause):
		}
	}
	if conn.caller.Load() == nil {
		w.Header().Set("Connection", "close")
	}
	refused.writeStatus(w)
	flush(w, r)
}

func (r *refusal) writeStatus(w http.ResponseWriter) {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(r.code), Reason: r.reason, Message: "farnode: " + r.message,
	}
	if r.mayPass() && !r.mayHaveRun {
		seconds := int(retryAfter.Seconds())
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.code)
	_ = json.NewEncoder(w).Encode(status) // The client may have gone.
}

// flush sends the end of an answer while its request still counts against the limits.
// Over HTTP/2, a client could otherwise leave thousands unread.
func flush(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor > 1 {
		_ = http.NewResponseController(w).Flush() // The client may have gone.
	}
}

// record counts every refusal, and logs a few of each source.
func (p *Proxy) record(from *source, refused *refusal) {
	p.options.Metrics.Requests.WithLabelValues(string(refused.result)).Inc()
	from.logged.Do(func() {
		if !p.logLimit.Allow() {
			return
		}
		log := p.options.Log.WithFields(logrus.Fields{"result": string(refused.result), "source": from.address.String(), "namespace": from.namespace})
		if refused.cause != nil {
			log = log.WithError(refused.cause)
		}
		log.Warn("a request to the host's API was not let through: " + refused.message)
	})
}
