package marks

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Writer names the node that wrote a record with no claim. The record policy looks for the first key "node",
// and lets only that node's farnode write.
type Writer struct {
	Node string `json:"node"`
}

// HandBack is the intent to give up a claim, which is on record before the copy is deleted.
type HandBack struct {
	// Why is for the event.
	Why string `json:"why"`
	// Tried says that the workload has waited in vain for the node.
	Tried bool `json:"tried,omitempty"`
}

// Decline is what one member of a pool has found out about a workload.
type Decline struct {
	// Reason and Why say why it cannot run there. They are empty if it could.
	Reason string `json:"reason,omitempty"`
	Why    string `json:"why,omitempty"`
	// Refused says that no wait will help, and Final that only a claim could show whether that is still so.
	Refused bool `json:"refused,omitempty"`
	Final   bool `json:"final,omitempty"`

	// Tries counts how often the member has handed it back because it did not start there.
	// Epoch is that of the last time, and Free is the room that the member had then.
	Tries int                           `json:"tries,omitempty"`
	Epoch int                           `json:"epoch,omitempty"`
	Free  map[corev1.ResourceName]int64 `json:"free,omitempty"`
}

// maxReturned is far more copies than can still be on their way out.
const maxReturned = 16

// Released returns the record once its node has given up its claim. copied is the copy that must never count again, if any.
func (r Record) Released(copied types.UID) Record {
	returned := slices.Clone(r.Returned)
	if copied != "" {
		returned = append(returned, copied)
	}
	return Record{
		UID: r.UID, By: Writer{r.Node}, Epoch: r.Epoch + 1, Grace: r.Grace, Declines: r.Declines, Clock: r.Clock.afterHandBack(),
		Returned: returned[max(0, len(returned)-maxReturned):],
	}
}

// WithDecline returns the record with one member's Decline replaced.
func (r Record) WithDecline(node string, decline Decline) Record {
	declines := map[string]Decline{}
	maps.Copy(declines, r.Declines)
	declines[node] = decline
	if decline.Why == "" && decline.Tries == 0 {
		delete(declines, node)
	}
	r.Declines = declines
	return r
}

// Lifted returns the Decline of a member that could run the workload again.
func (d Decline) Lifted() Decline { return Decline{Tries: d.Tries, Epoch: d.Epoch, Free: d.Free} }
