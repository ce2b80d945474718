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
	// ShutOut says that it was seen being deleted, that farnode's rights go with it, and that the remote has turned farnode away since.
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

// use is what a namespace is to farnode.
type use struct {
	// isOnDemand says that it is used only while work needs it. Once such a one has gone, it is like any other that does not exist.
	isOnDemand bool
	// keepsRights says that farnode's rights outlive it. A refusal then has another cause, and is an outage.
	keepsRights bool
}

// after returns what is known once the remote has answered.
func (d Deletion) after(state cluster.NamespaceState, u use, now time.Time) Deletion {
	isClosedSinceDeletion := state == cluster.NamespaceClosed && d.Stage >= Seen
	var stage Stage
	switch {
	case state == cluster.NamespaceTerminating:
		stage = Terminating
	case state == cluster.NamespaceGone && !u.isOnDemand:
		stage = Gone
	case isClosedSinceDeletion && u.keepsRights:
		return d
	case isClosedSinceDeletion:
		stage = ShutOut
	default:
		return Deletion{}
	}
	if stage != d.Stage {
		d.Stage, d.Since = stage, now
	}
	return d
}
