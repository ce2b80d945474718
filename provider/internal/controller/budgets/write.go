package budgets

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// closeTimeout bounds how long closing the twins holds up a reload or a standby.
const closeTimeout = 2 * time.Second

func (c *Controller) write(ctx context.Context, t task, wanted *policyv1.PodDisruptionBudget) (err error) {
	o := c.options
	// The next term looks for twins only where the anchor says so. No twin is a reason to make a namespace again.
	if gone, err := o.Anchors.Restore(ctx, t.key.Namespace, []string{marks.BudgetResource}); gone || err != nil {
		return err
	}
	owner := o.Anchors.ForNamespace(t.key.Namespace)
	if owner == nil || owner.DeletionTimestamp != nil {
		return fault.Wait(fault.CacheBehind, "the anchor is being made")
	}
	wanted.OwnerReferences = []metav1.OwnerReference{anchor.Reference(owner)}
	var stored *policyv1.PodDisruptionBudget
	verb := "updating"
	if t.twin == nil {
		stored, err = o.Remote.Budgets().Create(ctx, wanted)
		verb, t.state.created = "creating", t.state.created || !apierrors.IsForbidden(err)
	} else if next := updated(t.twin, wanted); !equality.Semantic.DeepEqual(next, t.twin) {
		stored, err = o.Remote.Budgets().Update(ctx, next)
	} else {
		return nil
	}
	cacheIsBehind := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || cluster.IsGone(err, wanted.Name)
	switch {
	case cacheIsBehind:
		// The watch brings the next reconcile.
		return nil
	case err != nil:
		return o.Remote.Fault(err, verb, marks.BudgetResource, t.key.Namespace)
	case !equality.Semantic.DeepEqual(c.remoteBudgets.Observe(stored).Spec, wanted.Spec):
		return fault.Wait(fault.RemoteRefused, "the remote's admission changes its twin %s", t.key)
	}
	return nil
}

// updated lets others add labels and annotations of their own. Like a pod's copy, a twin owns itself, and so outlives the anchor.
func updated(twin, wanted *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	next := twin.DeepCopy()
	next.Spec = wanted.Spec
	next.Labels, next.Annotations = labels.Merge(twin.Labels, wanted.Labels), labels.Merge(twin.Annotations, wanted.Annotations)
	itself := metav1.OwnerReference{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: marks.BudgetKind, Name: twin.Name, UID: twin.UID}
	next.OwnerReferences = []metav1.OwnerReference{wanted.OwnerReferences[0], itself}
	return next
}

// minAvailableOf is 0 for a twin that somebody has given another form.
func minAvailableOf(twin *policyv1.PodDisruptionBudget) int32 {
	if twin.Spec.MinAvailable == nil {
		return 0
	}
	return twin.Spec.MinAvailable.IntVal
}

// closedAt returns a minAvailable at which a twin lets no healthy pod go, even once those that start are healthy, and allows nothing that it did not before.
func closedAt(twin *policyv1.PodDisruptionBudget) int32 {
	if twin == nil {
		return 0
	}
	return max(minAvailableOf(twin), twin.Status.CurrentHealthy, twin.Status.ExpectedPods)
}

// close takes a twin's allowance away. That is safe at any time, even with no lease.
func (c *Controller) close(ctx context.Context, twin *policyv1.PodDisruptionBudget) error {
	if twin == nil || !c.options.Rules().Owner.IsBudgetTwin(twin) || closedAt(twin) == minAvailableOf(twin) {
		return nil
	}
	closed := twin.DeepCopy()
	closed.Spec.MinAvailable, closed.Spec.MaxUnavailable = new(intstr.FromInt32(closedAt(twin))), nil
	_, err := c.options.Remote.Budgets().Update(ctx, closed)
	return err
}

// closeAll is for the end of a term, after which nobody may be there to tell the twins that a replica elsewhere has gone.
func (c *Controller) closeAll(ctx context.Context, log logrus.FieldLogger) {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(workers)
	for _, cached := range c.remoteBudgets.List() {
		if !c.options.Rules().Owner.IsBudgetTwin(cached) {
			continue
		}
		// The watch has ended, so the cache may be behind.
		closeLive := func() error {
			twin, err := c.options.Remote.Budgets().Live(ctx, cached.Namespace, cached.Name)
			if err != nil {
				return err
			}
			return c.close(ctx, twin)
		}
		group.Go(func() error { return retry.RetryOnConflict(retry.DefaultRetry, closeLive) })
	}
	if err := group.Wait(); err != nil {
		log.WithError(err).Warn("the twins of some PodDisruptionBudgets may stay open until farnode is back")
	}
}
