package leave

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file hands back what no farnode is left to, with the proof and in the order of controller/workload/atmostonce.go.
// So a farnode that starts again, or another run of leave, can finish what was cut short.

// mayMove reports whether the host shows a workload as one that the node could yet hand back to its pool.
func mayMove(node string, w inventory.Workload) bool {
	hasOpenCreate := w.Record.Intent || w.Record.Unanswered
	switch {
	case !w.Unfinished() || w.Record.Node != node || hasOpenCreate:
		return false
	case w.Pod != nil:
		return w.Pod.Spec.NodeName != node && w.Pod.Status.StartTime == nil && w.Pod.DeletionTimestamp == nil
	case w.Resource.GetDeletionTimestamp() != nil || pool.Workload{Specs: placement.SelectorsOf(w.Definition, w.Resource)}.NamesNode():
		return false
	case w.Record.HasCopy():
		return translate.IsSuspended(w.Resource)
	default:
		return translate.RanOn(w.Resource) == ""
	}
}

// neverRan reports whether a live read of the remote shows that nothing has run for a workload that may move. copied is nil
// if the remote has none. It is false for a suspended job, since only a running farnode follows that one's pods to their end.
func neverRan(record marks.Record, copied *foundCopy) bool {
	switch {
	case copied == nil:
		return !record.HasCopy()
	case copied.pod == nil || copied.pod.Spec.NodeName != "":
		return false
	case !record.HasCopy():
		return translate.IsGated(copied.pod)
	case copied.pod.DeletionTimestamp != nil:
		return record.HandBack != marks.HandBack{} && translate.PodInterruption(copied.pod) == translate.Interrupted
	default:
		return kinds.PodOutcome(copied.pod) == kinds.Unfinished && slices.Contains(copied.pod.Finalizers, marks.Finalizer)
	}
}

// canHandBack also returns the copy, if there is one. A remote that cannot be read proves nothing.
func (l *Leave) canHandBack(ctx context.Context, a access, w inventory.Workload) (*foundCopy, bool) {
	if !l.isMember() || !mayMove(l.Owner.Node, w) {
		return nil, false
	}
	for _, remote := range []*cluster.Remote{a.farnode, a.user} {
		if remote == nil {
			continue
		}
		if copied, err := l.readCopy(ctx, remote, w); err == nil {
			return copied, neverRan(w.Record, copied)
		}
	}
	return nil, false
}

// handBackAll must run only when no farnode serves the node.
func (l *Leave) handBackAll(ctx context.Context, a access) error {
	if !l.isMember() {
		return nil
	}
	// After a conflict everything is read again, since the proof is about one version of both objects.
	return retry.RetryOnConflict(whileItChanges, func() error {
		work, err := l.inventory(ctx)
		if err != nil {
			return err
		}
		for _, w := range work.Workloads {
			copied, proven := l.canHandBack(ctx, a, w)
			if !proven {
				continue
			}
			switch err := l.handBack(ctx, w, copied); {
			case err == nil:
				l.say("host: handed back %s, which had not started", w)
			case !cluster.IsGone(err, w.Name):
				return fmt.Errorf("handing back %s: %w", w, err)
			}
		}
		return nil
	})
}

// handBack leaves the copy's finalizer to the sweep, so that the proof outlasts a run that is cut short.
func (l *Leave) handBack(ctx context.Context, w inventory.Workload, copied *foundCopy) (err error) {
	var host metav1.Object = w.Resource
	if w.Pod != nil {
		host = w.Pod
	}
	var returned types.UID
	if copied != nil {
		returned = copied.GetUID()
	}
	if w.Record.HasCopy() && copied.GetDeletionTimestamp() == nil {
		if host, err = l.recordIntent(ctx, w); err != nil {
			return err
		}
		if err := copied.remote.Pods().DeleteUnchanged(ctx, copied.pod); err != nil {
			return err
		}
	}
	patch, err := marks.ReleasePatch(host, w.Record.Released(returned))
	if err != nil {
		return err
	}
	_, err = l.Host.Metadata.Resource(w.Definition.Resource.GVR()).Namespace(w.Namespace).
		Patch(ctx, w.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: marks.Manager})
	return err
}

// recordIntent writes on the version of the pod that was judged, and returns the next.
func (l *Leave) recordIntent(ctx context.Context, w inventory.Workload) (metav1.Object, error) {
	record := w.Record
	record.HandBack = marks.HandBack{Why: fmt.Sprintf("node %q is leaving", l.Owner.Node)}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		ResourceVersion: w.Pod.ResourceVersion, Annotations: map[string]string{marks.RecordAnnotation: record.String()},
	}})
	if err != nil {
		return nil, err
	}
	return l.Host.Pods().Patch(ctx, w.Pod, types.MergePatchType, patch)
}
