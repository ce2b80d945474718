package logs

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxLine bounds a Line's text. A longer line comes as several, of which only the last has the newline.
const MaxLine = 2 << 20

// Batch is the next part of a run's log. A sink takes all of it or nothing. It is valid only during the call that passes it.
type Batch struct {
	Run Run
	// Host is the host pod as it was last seen. It belongs to a cache and must not be changed.
	Host *corev1.Pod
	// Gap says that lines may be missing between the last batch and this one, as the remote no longer has them.
	Gap bool
	// Cut says that the log's beginning was left out on purpose. It may come with any batch, but never to a sink that exports.
	Cut bool
	// Lines may be empty.
	Lines []Line
	// Position is where the sink stands once it has taken the batch.
	Position Position
	// End says that no batch of this run follows.
	End bool
}

// Progress is how far a sink is with a run. The zero value says that it has nothing of it.
type Progress struct {
	// Position and Ended are those of the last batch that it took, or after a restart, of the last that it had settled.
	Position Position
	Ended    bool
	// Settled says that it has Ended, and that every line has been stored or delivered.
	Settled bool
}

// Sink takes logs. Its methods are called from many goroutines, but for one run only one Write is under way at a time.
// Only Write may wait.
type Sink interface {
	// Ready reports whether the sink knows its progress and has room. While it has not, nothing is read for it.
	Ready() bool
	// Progress answers from memory. It counts only once Ready has been true.
	Progress(Run) Progress
	// Write waits for room until ctx ends. After an error it has taken nothing, and the reader goes on without this sink.
	// When that is Ready again, the remote's log is read once more from its Progress.
	Write(ctx context.Context, batch Batch) error
	// Pods returns the host pods that the sink has any progress for.
	Pods() []types.UID
	// Drop forgets a host pod that has gone. No Write for it follows. Lines that wait to be exported still are.
	Drop(pod types.UID)
}
