package namespaces

import (
	"time"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// Stage is how far a namespace's deletion has come, as far as farnode knows.
type Stage int

// The stages, from the least that is known to the most.
const (
	InUse Stage = iota
	// Suspected says that something in it was deleted, and Seen that a watch or an earlier term saw it being deleted itself.
	// The remote has yet to confirm either, so no copy is given up.
	Suspected
	Seen
	Terminating
	Gone
	// ShutOut says that it was seen being deleted, and that the remote has turned farnode away since.
	ShutOut
)

// Deletion is what is known of one namespace.
type Deletion struct {
	Stage Stage
	// Since is when this process learned of the stage.
	Since time.Time
	// resources are those whose copies have farnode's finalizer.
	resources []string
}

// IsDeleted reports whether every copy that was sent there has gone, or surely will.
func (d Deletion) IsDeleted() bool { return d.Stage >= Terminating }

// after returns what is known once the remote has answered. isOnDemand says that farnode uses the namespace only
// while work needs it. Once such a one has gone, it is like any other that does not exist.
func (d Deletion) after(state cluster.NamespaceState, isOnDemand bool, now time.Time) Deletion {
	var stage Stage
	switch {
	case state == cluster.NamespaceTerminating:
		stage = Terminating
	case state == cluster.NamespaceGone && !isOnDemand:
		stage = Gone
	case state == cluster.NamespaceClosed && d.Stage >= Seen:
		stage = ShutOut
	default:
		return Deletion{}
	}
	if stage != d.Stage {
		d.Stage, d.Since = stage, now
	}
	return d
}
