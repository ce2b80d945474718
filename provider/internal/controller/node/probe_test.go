package node

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestWhatAProbeSaysOfTheRemote(t *testing.T) {
	refused, timeout := syscall.ECONNREFUSED, context.DeadlineExceeded
	for name, c := range map[string]struct {
		result probeResult
		want   probeVerdict
	}{
		"an answer ends an outage": {probeResult{earlierFailures: 3}, probeVerdict{conclusive: true}},
		"one failure is no outage": {probeResult{err: timeout, verified: true}, probeVerdict{failures: 1}},
		"two failures are": {
			probeResult{err: refused, verified: true, earlierFailures: 1}, probeVerdict{conclusive: true, cause: refused, failures: 2},
		},
		"one is enough before the remote is verified": {
			probeResult{err: refused}, probeVerdict{conclusive: true, cause: refused, failures: 1},
		},
		"timeouts close the connections": {
			probeResult{err: timeout, verified: true, earlierFailures: 1},
			probeVerdict{conclusive: true, cause: timeout, failures: 2, reconnect: true},
		},
		"a silent watch counts":        {probeResult{watchStalled: true}, probeVerdict{conclusive: true, cause: errSilentWatch}},
		"but not just after a failure": {probeResult{watchStalled: true, earlierFailures: 1}, probeVerdict{conclusive: true}},
	} {
		if got := c.result.judge(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestEachCauseOfAnOutageHasItsReason(t *testing.T) {
	for want, cause := range map[string]error{
		"Reachable":         nil,
		"SilentWatch":       errSilentWatch,
		"Unauthorized":      apierrors.NewUnauthorized("expired"),
		"Forbidden":         apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no Role")),
		"Throttled":         apierrors.NewTooManyRequests("later", 1),
		"ServerError":       apierrors.NewTimeoutError("etcd is slow", 1),
		"ConnectionRefused": &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED},
		"Timeout":           &net.OpError{Op: "read", Err: syscall.ETIMEDOUT},
		"ConnectionFailed":  errors.New("unknown authority"),
	} {
		if got := reasonOf(cause); got != want {
			t.Errorf("%v: got %s, want %s", cause, got, want)
		}
	}
}
