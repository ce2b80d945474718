package export

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

// maxPositionsSize leaves room for the key. A ConfigMap has the limit of a Secret.
const maxPositionsSize = corev1.MaxSecretSize - 1<<10

// positions are what is stored, as JSON in gzip, by the host pod's UID. A change of this format needs a new positionsKey.
type positions map[types.UID][]storedRun

type storedRun struct {
	Container string        `json:"c"`
	Restarts  int32         `json:"r,omitempty"`
	Position  logs.Position `json:"p,omitzero"`
	// Ended runs are never read again, so they are stored with no Position.
	Ended bool `json:"e,omitempty"`
}

// encode leaves out as many pods as it must to fit, and returns their number. A restart sends their logs again.
func (p positions) encode(limit int) (data []byte, leftOut int) {
	for pods := slices.Sorted(maps.Keys(p)); ; {
		var buffer bytes.Buffer
		zipper := gzip.NewWriter(&buffer)
		_ = json.NewEncoder(zipper).Encode(p) // Strings and numbers always encode, and memory takes every write.
		_ = zipper.Close()
		if buffer.Len() <= limit || len(pods) == 0 {
			return buffer.Bytes(), leftOut
		}
		fit := len(pods) * limit / buffer.Len() * 19 / 20
		for _, pod := range pods[fit:] {
			delete(p, pod)
		}
		pods, leftOut = pods[:fit], leftOut+len(pods)-fit
	}
}

func decodePositions(data []byte) (p positions, err error) {
	if data == nil {
		return nil, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if err := json.NewDecoder(unzipped).Decode(&p); err != nil {
		return nil, err
	}
	return p, nil
}

// restore opens the queue.
func (q *queue) restore(stored positions) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for pod, runs := range stored {
		for _, r := range runs {
			at := checkpoint{r.Position, r.Ended}
			q.pods[pod] = append(q.pods[pod], &run{Run: logs.Run{Pod: pod, Container: r.Container, Restarts: r.Restarts}, taken: at, acknowledged: at})
		}
	}
	q.open = true
}

// snapshot returns what has been acknowledged, and the count of changes that it includes.
func (q *queue) snapshot() (positions, uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := make(positions, len(q.pods))
	for pod, runs := range q.pods {
		for _, r := range runs {
			stored := storedRun{Container: r.Container, Restarts: r.Restarts, Ended: r.acknowledged.ended}
			if !stored.Ended {
				stored.Position = r.acknowledged.position
			}
			p[pod] = append(p[pod], stored)
		}
	}
	return p, q.changes
}

func (q *queue) countChanges() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.changes
}

func (q *queue) markSaved(changes uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.saved = changes
}
