package workload

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// removalPatience spares a second request for a deletion that is merely under way.
const removalPatience = 5 * time.Second

// HalfDeleted reports whether an object needs deleting again. An API server first marks a pod and
// then removes it, and stops in between if its client goes away. While it is too early to tell,
// HalfDeleted says when to look again.
func HalfDeleted(o metav1.Object, lookAgain func(time.Duration)) bool {
	marked, grace := o.GetDeletionTimestamp(), o.GetDeletionGracePeriodSeconds()
	if marked == nil || grace == nil || *grace > 0 || len(o.GetFinalizers()) > 0 {
		return false
	}
	wait := removalPatience - time.Since(marked.Time)
	if wait > 0 {
		lookAgain(wait)
	}
	return wait <= 0
}

func (p *pass[T]) halfDeleted(o T) bool {
	return HalfDeleted(o, func(wait time.Duration) { p.queue.AddAfter(p.key, wait) })
}
