package cluster

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// deletionTimeout spares a second request for a deletion that is merely under way.
const deletionTimeout = 5 * time.Second

// DeletionStalled reports whether an object needs deleting again. An API server first marks a pod and
// then removes it, and stops in between if its client goes away. While it is too early to tell,
// recheck says when to ask again.
func DeletionStalled(object metav1.Object, now time.Time) (stalled bool, recheck time.Duration) {
	marked, grace := object.GetDeletionTimestamp(), object.GetDeletionGracePeriodSeconds()
	if marked == nil || grace == nil {
		return false, 0
	}
	if *grace > 0 || len(object.GetFinalizers()) > 0 {
		return false, 0
	}
	recheck = max(0, deletionTimeout-now.Sub(marked.Time))
	return recheck == 0, recheck
}
