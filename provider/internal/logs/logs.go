// Package logs has the words that the packages beneath it share.
//
// follow reads a log from the remote. keep stores its end for kubectl logs, and export sends it to the host's log store.
// controller/logs decides which logs are read, and when.
package logs

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Run is one run of a container of a host pod. Each restart begins a new run, with a log of its own.
type Run struct {
	// Pod is the host pod's UID, so that a later pod of the same name never shares a log.
	Pod       types.UID
	Container string
	// Restarts is the container's restartCount during the run.
	Restarts int32
}

// Line is one line of a log.
type Line struct {
	// Time is the remote's own. It may repeat, and go back a little between stdout and stderr.
	Time time.Time
	// Text is any bytes, with the newline if the line had one. It is valid only during the call that passes it.
	Text []byte
}
