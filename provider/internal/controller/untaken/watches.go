package untaken

import (
	"context"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

// rightsInterval is how often a role that lacks the rules for a kind that is off is reviewed again.
const rightsInterval = time.Minute

type job = *unstructured.Unstructured

func (c *Controller) subscribe() {
	for _, followed := range c.options.Followed {
		followed.Cache.OnChange(func(object job, gone bool) {
			ask, asks := untaken.OfJob(followed.Definition, object, c.options.Known)
			c.see(object.GetUID(), ask, asks && !gone)
		})
		followed.Cache.OnState(func() {
			select {
			case c.watchesChanged <- struct{}{}:
			default:
			}
		})
	}
}

// watchOthers starts the watches of the kinds that are off. The node's own work comes first.
func (c *Controller) watchOthers(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(settleTime):
	}
	off := slices.DeleteFunc(slices.Clone(c.options.Known), func(d *kinds.Definition) bool {
		return slices.ContainsFunc(c.options.Followed, func(f workload.HostResources) bool { return f.Definition.Resource.String() == d.Resource.String() })
	})
	_ = wait.PollUntilContextCancel(ctx, rightsInterval, true, func(ctx context.Context) (bool, error) {
		if len(off) > 0 {
			off = c.watchAllowed(ctx, off)
		}
		return len(off) == 0, nil
	})
}

// watchAllowed returns the kinds that it may not watch. One review spares an older role a refusal for each, again and again.
func (c *Controller) watchAllowed(ctx context.Context, off []*kinds.Definition) (rest []*kinds.Definition) {
	// A review is of one namespace, and includes the rules that hold in all.
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: corev1.NamespaceNodeLease}}
	review, err := c.options.Host.Core.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return off
	}
	for _, d := range off {
		if mayWatch(review.Status.ResourceRules, d.Resource) {
			c.watchJobs(ctx, d)
		} else {
			rest = append(rest, d)
		}
	}
	return rest
}

// mayWatch asks for the kind's CRD too. Without that, a kind that the host lacks would be polled.
func mayWatch(held []authorizationv1.ResourceRule, r kinds.Resource) bool {
	var rules []rbacv1.PolicyRule
	for _, rule := range held {
		rules = append(rules, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
	}
	verbs := []string{"list", "watch"}
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{
		{Verbs: verbs, APIGroups: []string{r.Group}, Resources: []string{r.Plural}},
		{Verbs: verbs, APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, ResourceNames: []string{r.String()}},
	})
	return covered
}

// UnboundPods is for the watch of the pods that have no node.
func (c *Controller) UnboundPods() *cluster.Tap[*corev1.Pod] {
	return &cluster.Tap[*corev1.Pod]{Gone: c.forget, See: func(pod *corev1.Pod) bool {
		ask, asks := untaken.OfPod(pod)
		return c.see(pod.UID, ask, asks)
	}}
}

// watchJobs has a cache that holds nothing.
func (c *Controller) watchJobs(ctx context.Context, d *kinds.Definition) {
	cluster.NewCache(cluster.CacheOptions[job]{
		Source: c.options.Host.Custom(d.Resource.GVR()).Source, LongWatch: true,
		Transform: func(job) bool { return false },
		Tap: &cluster.Tap[job]{Gone: c.forget, See: func(object job) bool {
			ask, asks := untaken.OfJob(d, object, c.options.Known)
			return c.see(object.GetUID(), ask, asks)
		}},
	}).Start(ctx, metav1.NamespaceAll)
}
