package follow

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Remote is what a reader needs of the remote's API server.
type Remote interface {
	Log(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error)
	// Pod returns nil if there is none of that name.
	Pod(ctx context.Context, pod types.NamespacedName) (*corev1.Pod, error)
}

// Mode says what is done about a container that still runs. One that has ended is always read to its end.
type Mode int

const (
	// AtEnd waits for the container to end.
	AtEnd Mode = iota
	// Once reads what is there, unless some of it has been read.
	Once
	// Follow reads each line as it is written.
	Follow
	// IfGone reads nothing. It ends the logs that were begun if the remote pod, of which only the name and UID are known, has gone.
	IfGone
)

// Request says how the logs of one host pod are to be read. Its pods belong to caches.
type Request struct {
	Host, Remote *corev1.Pod
	Mode         Mode
	// Keep says that the logs are kept. If there is a sink that exports, that always gets them.
	Keep bool
	// Urgent says that the logs are about to go.
	Urgent bool
	// Unwatched says that no further Request will tell what becomes of the remote pod.
	Unwatched bool
	// First says that the pod is new to the caller. The runs that Host shows as ended are then old, and yield to all others.
	First bool
}

// asksTheSame reports whether a reader has no cause to look up from what it does.
func (r Request) asksTheSame(other Request) bool {
	return r.Mode == other.Mode && r.Keep == other.Keep && r.Urgent == other.Urgent && r.Unwatched == other.Unwatched
}
