package leave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// handBackWait is how long a running farnode is given to hand back what has not started.
const handBackWait = 10 * time.Second

// isMember reports whether the node is in a pool. Only the Node says so of a farnode that runs outside the host.
func (l *Leave) isMember() bool {
	return cmp.Or(l.Config.Pool, ptr.Deref(l.node, corev1.Node{}).Labels[marks.PoolLabel]) != ""
}

// cordon has a pool's member take nothing new, and hand back what it can. undo lifts the cordon unless it was there before,
// and returns the cause with any error of its own.
func (l *Leave) cordon(ctx context.Context) (undo func(cause error) error, err error) {
	undo = func(cause error) error { return cause }
	if l.node == nil || !l.isMember() {
		return undo, nil
	}
	if !l.node.Spec.Unschedulable {
		undo = func(cause error) error {
			if err := l.setUnschedulable(context.WithoutCancel(ctx), false); err != nil {
				return errors.Join(cause, fmt.Errorf("the node may still be cordoned: %w; kubectl uncordon %s", err, l.Owner.Node))
			}
			l.say("host: uncordoned the node")
			return cause
		}
		if err := l.setUnschedulable(ctx, true); err != nil {
			return undo, fmt.Errorf("cordoning the node on the host: %w", err)
		}
		l.say("host: cordoned the node, so that what has not started goes to the pool's other members")
	}
	return undo, l.awaitHandBacks(ctx)
}

func (l *Leave) setUnschedulable(ctx context.Context, cordoned bool) error {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned)
	_, err := l.Host.Core.CoreV1().Nodes().Patch(ctx, l.Owner.Node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// awaitHandBacks returns no error when the time is up, since what is left is judged afterwards.
func (l *Leave) awaitHandBacks(ctx context.Context) error {
	if !l.mayBeServed(ctx) {
		return nil
	}
	deadline := time.Now().Add(min(handBackWait, l.Wait))
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		work, err := inventory.New(l.Host).Of(ctx, &l.Config, l.Known)
		isPending := slices.ContainsFunc(work.Workloads, func(w inventory.Workload) bool { return mayMove(l.Owner.Node, w) })
		return !isPending || time.Now().After(deadline), err
	})
}

// mayBeServed only saves a wait. checkNobodyLeads is what proves that no farnode acts.
func (l *Leave) mayBeServed(ctx context.Context) bool {
	lease, err := l.Host.Core.CoordinationV1().Leases(l.Config.Host.LeaseNamespace).Get(ctx, marks.LeaderLease(l.Owner.Node), metav1.GetOptions{})
	steppedDown := err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == ""
	return !steppedDown && placement.NodeCondition(l.node, corev1.NodeReady).Status != corev1.ConditionUnknown
}
