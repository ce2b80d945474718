package leave

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// renewalGap is several times the interval at which a leader renews its lease.
const renewalGap = 4 * time.Second

// stop returns once no farnode serves the node. resume starts it again, and returns the cause with any error of its own.
func (l *Leave) stop(ctx context.Context) (resume func(cause error) error, err error) {
	resume = func(cause error) error { return cause }
	if l.Installed != nil {
		d := l.Installed.Deployment
		scale := func(ctx context.Context, replicas int32) error {
			_, err := l.Host.Core.AppsV1().Deployments(d.Namespace).Patch(ctx, d.Name, types.MergePatchType,
				fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
			return err
		}
		resume = func(cause error) error {
			return errors.Join(cause, scale(context.WithoutCancel(ctx), *d.Spec.Replicas))
		}
		if err := scale(ctx, 0); err != nil {
			return resume, fmt.Errorf("stopping farnode on the host: %w", err)
		}
		l.say("host: stopping farnode")
		if err := l.until(ctx, "farnode's pods to stop", l.podsAreGone); err != nil {
			return resume, err
		}
	}
	return resume, l.checkNobodyLeads(ctx)
}

// podsAreGone does not wait for one on a machine that has died. The lease tells whether that one still acts.
func (l *Leave) podsAreGone(ctx context.Context) (bool, error) {
	pods, err := install.Pods(ctx, l.Host, l.Installed.Deployment)
	return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !install.HasStopped(&pod, l.Host.Now()) }), err
}

// checkNobodyLeads looks twice, so that it need not trust this machine's clock.
func (l *Leave) checkNobodyLeads(ctx context.Context) error {
	leases := l.Host.Core.CoordinationV1().Leases(l.Config.Host.LeaseNamespace)
	var firstVersion string
	// Unlike the Poll functions, a Backoff counts the gap from the end of the first look, however slow that was.
	twice := wait.Backoff{Duration: renewalGap, Steps: 2}
	return wait.ExponentialBackoffWithContext(ctx, twice, func(ctx context.Context) (bool, error) {
		lease, err := leases.Get(ctx, marks.LeaderLease(l.Owner.Node), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		if err != nil {
			return false, fmt.Errorf("reading the leader's lease on the host: %w", err)
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		switch {
		case holder == "" || lease.ResourceVersion == firstVersion:
			return true, nil
		case firstVersion != "":
			return false, fmt.Errorf("a farnode at %s still serves node %q; stop it first", holder, l.Owner.Node)
		}
		firstVersion = lease.ResourceVersion
		return false, nil
	})
}

func (l *Leave) until(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, l.Wait, true, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
