package plugin

import (
	"context"
	"fmt"
)

// Plugin changes or refuses copies.
type Plugin interface {
	// Name is what --enabled-plugins and events call the plugin: lower-case letters, digits and dashes.
	Name() string
	// Copy may edit request.Copy. It returns [Refuse] to fail the workload, or another error to make it wait.
	Copy(ctx context.Context, request *CopyRequest) error
}

// StatusAdjuster is a Plugin that also changes the statuses that come back.
type StatusAdjuster interface {
	Plugin
	// Status may edit request.Status, but not whether it says that the workload has ended.
	// After any error the host keeps the status that it had, and farnode tries again.
	Status(ctx context.Context, request *StatusRequest) error
}

// KindLimiter is a Plugin that is called for some kinds only.
type KindLimiter interface {
	Plugin
	// Kinds returns those kinds. None means all.
	Kinds() []Kind
}

// Kind names a kind in any of its versions. A pod is Kind{Kind: "Pod"}.
type Kind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

// CopyRequest is a workload on its way to the remote.
type CopyRequest struct {
	// Cluster is the name of the node that stands for the remote.
	Cluster string
	// Host is the workload as it is on the host. Changes to it are ignored.
	Host Object
	// Copy is what the remote will get. Of its metadata, only labels and annotations may change,
	// and none under farnode.dev/.
	Copy Object

	_ struct{} // so that literals name their fields, and more can be added
}

// StatusRequest is a status on its way to the host.
type StatusRequest struct {
	// Cluster is the name of the node that stands for the remote.
	Cluster string
	// Host is the workload as it is on the host. Changes to it are ignored.
	Host Object
	// Status is what the workload's status field will be.
	Status Object

	_ struct{}
}

// Refusal is an error that fails a workload for good. It may be wrapped.
type Refusal struct {
	// Message is shown to the workload's owner.
	Message string

	_ struct{}
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a [Refusal].
func Refuse(format string, args ...any) error {
	return &Refusal{Message: fmt.Sprintf(format, args...)}
}
