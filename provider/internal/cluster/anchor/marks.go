package anchor

import (
	"context"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
)

// These pace the repairs of marks, so that a controller which keeps removing them starts no fight.
const (
	repairInterval = 5 * time.Second
	repairBurst    = 10
)

// RestoreMarks puts back the labels and annotations of a namespace's anchor, by which farnode leave finds it.
func (a *Anchors) RestoreMarks(ctx context.Context, namespace string) error {
	anchor := a.ForNamespace(namespace)
	if anchor == nil || anchor.DeletionTimestamp != nil {
		return nil
	}
	wanted, marked := ownedBy(a.owner, Kind, anchor.Name), anchor.DeepCopy()
	marked.Labels, marked.Annotations = labels.Merge(anchor.Labels, wanted.Labels), labels.Merge(anchor.Annotations, wanted.Annotations)
	if maps.Equal(marked.Labels, anchor.Labels) && maps.Equal(marked.Annotations, anchor.Annotations) {
		return nil
	}
	if !a.repairs.Allow() {
		return fault.Wait(fault.RemoteError, "something on remote %q keeps removing the marks of anchors", a.remote.Name)
	}
	updated, err := a.remote.Core.CoreV1().ConfigMaps(namespace).Update(ctx, marked, metav1.UpdateOptions{})
	if err == nil {
		a.Observe(updated)
	}
	return a.remote.Fault(err, "updating", "configmaps", namespace)
}
