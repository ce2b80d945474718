// Package fault sorts errors into those that make a workload wait and those that end it.
// Both carry the words that the user will see on the host.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// MaxMessage bounds every message, since some quote the remote.
const MaxMessage = 2048

// Fault is an error that the owner of a workload needs to see.
type Fault struct {
	Reason  Reason
	Message string
	// Terminal says that trying again cannot help.
	Terminal bool
	// MayBeLifted says that a refusal rests on a namespace's settings, which may be so only for a moment. It fails no workload that had been let in.
	MayBeLifted bool
	// Oversized says that the workload is larger than a whole quota, so that no end of other work would make room for it.
	Oversized bool
}

func (f *Fault) Error() string { return f.Message }

// Wait returns a fault that may go away, so that the workload waits and is tried again.
func Wait(reason Reason, format string, args ...any) *Fault {
	return &Fault{Reason: reason, Message: Clip(fmt.Sprintf(format, args...), MaxMessage)}
}

// Refuse returns a terminal fault for what farnode or its config does not allow.
func Refuse(format string, args ...any) *Fault {
	f := Wait(Refused, format, args...)
	f.Terminal = true
	return f
}

// As returns the fault in err, or nil.
func As(err error) *Fault {
	f, _ := errors.AsType[*Fault](err)
	return f
}

// IsTerminal reports whether err holds a terminal fault.
func IsTerminal(err error) bool {
	f := As(err)
	return f != nil && f.Terminal
}

// Clip shortens text to about limit bytes of valid UTF-8.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
