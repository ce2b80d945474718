package node

import (
	"context"
	"errors"
	"net"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/fault"
)

// failureThreshold is how many probes in a row must fail before a verified remote counts as unreachable.
const failureThreshold = 2

var errSilentWatch = errors.New("a watch went silent and was opened again")

// probeResult is what is known after one probe of the remote.
type probeResult struct {
	err error
	// watchStalled says that a watch has gone silent since the probe before.
	watchStalled bool
	// verified says that the guard has accepted the remote in this term.
	verified bool
	// earlierFailures counts the probes in a row that failed before this one.
	earlierFailures int
}

// probeVerdict is what follows from a probe.
type probeVerdict struct {
	// conclusive says that cause, even if it is nil, now describes the remote.
	conclusive bool
	cause      error
	failures   int
	// reconnect closes the connections, which a cut link may have left hanging.
	reconnect bool
}

func (r probeResult) judge() probeVerdict {
	if r.err == nil {
		// A silence during an outage that has just ended is no news.
		if r.watchStalled && r.earlierFailures == 0 {
			return probeVerdict{conclusive: true, cause: errSilentWatch}
		}
		return probeVerdict{conclusive: true}
	}
	failures := r.earlierFailures + 1
	if r.verified && failures < failureThreshold {
		return probeVerdict{failures: failures}
	}
	return probeVerdict{conclusive: true, cause: r.err, failures: failures, reconnect: reasonOf(r.err) == reasonTimeout}
}

const reasonTimeout = "Timeout"

// reasonOf returns the reason of the RemoteReachable condition.
func reasonOf(cause error) string {
	netErr, isNet := errors.AsType[net.Error](cause)
	_, fromServer := errors.AsType[*apierrors.StatusError](cause)
	switch {
	case cause == nil:
		return "Reachable"
	case errors.Is(cause, errSilentWatch):
		return "SilentWatch"
	case cluster.IsPluginError(cause):
		return "CredentialPlugin"
	case errors.Is(cause, namespaces.ErrDeleted):
		return string(fault.NamespaceDeleted)
	case apierrors.IsUnauthorized(cause):
		return "Unauthorized"
	case apierrors.IsForbidden(cause):
		return "Forbidden"
	case apierrors.IsTooManyRequests(cause):
		return "Throttled"
	case fromServer:
		return "ServerError"
	case errors.Is(cause, syscall.ECONNREFUSED):
		return "ConnectionRefused"
	case errors.Is(cause, context.DeadlineExceeded), isNet && netErr.Timeout():
		return reasonTimeout
	default:
		return "ConnectionFailed"
	}
}
