package export

import (
	"errors"
	"time"
)

// cause is what a failure says about sending the same again.
type cause int

const (
	// transient includes a wrong address or credential, which somebody will mend.
	transient cause = iota
	tooLarge
	refusedContent
	// internalError is how the Collector reports both a passing fault and a line that it will never take.
	internalError
)

// failure is a request that was not acknowledged.
type failure struct {
	cause      cause
	message    string
	retryAfter time.Duration
	// speaksOTLP says that the answer came from a receiver, and not from a proxy or another kind of server.
	speaksOTLP bool
}

func (f *failure) Error() string { return f.message }

// failureOf takes any other error for a transient one.
func failureOf(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	return failure{}
}
