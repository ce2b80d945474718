package translate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// SuspendedAgain returns the copy of a suspended job with that suspension put back, if somebody on the remote has lifted it.
// It is nil if there is nothing to put back, or if the field is another's to write: an overlay's, or a queue's on the remote.
func (r Rules) SuspendedAgain(d *kinds.Definition, host, copied *unstructured.Unstructured) *unstructured.Unstructured {
	wasResumed := IsSuspended(host) && !IsSuspended(copied) && r.ResourceIsCurrent(host, copied)
	if !wasResumed || copied.GetLabels()[marks.KueueQueueLabel] != "" {
		return nil
	}
	suspended := Payload(host)
	resumed := &unstructured.Unstructured{Object: withSuspendOf(copied.Object, suspended.Object)}
	edit, err := r.ResourceEdit(d, host, resumed, suspended, copied)
	if err != nil || !IsSuspended(edit.Object) {
		return nil
	}
	return edit.Object
}

// RemoteMayHaveSuspended reports whether a copy is suspended though farnode did not send it so, or is in a queue that may do that at any time.
func (r Rules) RemoteMayHaveSuspended(host, copied *unstructured.Unstructured) bool {
	if copied.GetLabels()[marks.KueueQueueLabel] != "" {
		return true
	}
	if IsSuspended(host) || !IsSuspended(copied) {
		return false
	}
	sent, _ := r.LastPayload(host, copied)
	return !IsSuspended(sent)
}
