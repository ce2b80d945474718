package workload

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
)

// result is what a step returns: done, or a wait with a reason from the list in package fault.
type result struct {
	// reason is empty for a step that is done.
	reason fault.Reason
	// err is set if the workload must be tried again with backoff. If it holds a fault, the host is told of it.
	// A wait without one is ended by a watch or a timer.
	err error
}

var done = result{}

// waitFor is a wait that a watch will end.
func waitFor(reason fault.Reason) result { return result{reason: reason} }

// resultOf turns the error of a request or a translation into a result.
func resultOf(err error) result {
	if err == nil {
		return done
	}
	if f := fault.As(err); f != nil {
		return result{f.Reason, err}
	}
	if apierrors.IsConflict(err) {
		return result{fault.CacheBehind, err}
	}
	return result{fault.RequestFailed, err}
}

// hostResult is resultOf for a write to the host. A refusal is shown on the object, where its owner can see it.
func hostResult(doing string, err error) result {
	switch {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		return resultOf(fmt.Errorf("%w (%w)", fault.Wait(fault.HostError, "farnode cannot %s the host: %v", doing, err), err))
	case apierrors.IsNotFound(err):
		return waitFor(fault.CacheBehind)
	default:
		return resultOf(err)
	}
}

func (r result) isDone() bool { return r.reason == "" }

// isRefusal reports whether trying again cannot help.
func (r result) isRefusal() bool { return fault.IsTerminal(r.err) }

// isPostponed reports whether the step chose to leave its work for later, with nothing wrong.
func (r result) isPostponed() bool {
	return !r.isDone() && r.err == nil && r.reason != fault.CacheBehind
}

// neverRefusal is for a request that says nothing about the workload, so that no answer to it may end one.
func (r result) neverRefusal() result {
	if r.isRefusal() {
		return resultOf(fault.Wait(fault.RemoteError, "%s", fault.As(r.err).Message))
	}
	return r
}

// worst combines the results of actions that do not depend on each other: the first error, or else the first wait.
func worst(results ...result) result {
	if at := slices.IndexFunc(results, func(r result) bool { return r.err != nil }); at >= 0 {
		return results[at]
	}
	if at := slices.IndexFunc(results, func(r result) bool { return !r.isDone() }); at >= 0 {
		return results[at]
	}
	return done
}
