package networkpolicies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	resource       = marks.NetworkPolicyResource
	unfinishedPods = "status.phase!=" + string(corev1.PodSucceeded) + ",status.phase!=" + string(corev1.PodFailed)
)

func (c *Controller) reconcile(ctx context.Context, namespace string) error {
	if !c.isSynced() {
		return nil
	}
	// This is read first, so that keys holds all that the list has brought.
	listed := c.remotePolicies.State(namespace).Listed
	keys := c.keysIn(namespace)
	if len(keys) == 0 && (listed || !c.mayHoldTwins(namespace)) {
		c.unwatch(namespace, listed)
		return nil
	}
	if err := cmp.Or(c.options.Health.Problem(), c.options.Lease.Check()); err != nil {
		return err
	}
	c.watch(namespace)
	c.queue.AddAfter(namespace, keepTime)
	if c.remotePolicies.State(namespace).Pending() {
		return nil
	}
	var errs []error
	var unwanted []twinKey
	for key, needed := range keys {
		policy, err := c.wanted(ctx, key, needed)
		if policy != nil {
			err = cmp.Or(c.write(ctx, key, policy), err)
		} else {
			unwanted = append(unwanted, key)
		}
		errs = append(errs, err)
	}
	// These go last, so that a pod is never without a twin while one policy replaces another.
	for _, key := range unwanted {
		errs = append(errs, c.retire(ctx, key))
	}
	return cmp.Or(errs...)
}

// isSynced keeps the twins as they are until the host's policies and work are known.
func (c *Controller) isSynced() bool {
	const all = metav1.NamespaceAll
	o := c.options
	if o.Ignore {
		return true
	}
	jobsPending := slices.ContainsFunc(o.Jobs, func(jobs workload.HostResources) bool { return jobs.Cache.State(all).Pending() })
	return o.Policies.State(all).Listed && o.HostPods.State(all).Listed && !jobsPending
}

// keysIn returns every twin of a remote namespace that is there, was asked for, or is needed by work on record. Those last are true.
func (c *Controller) keysIn(namespace string) map[twinKey]bool {
	keys := map[twinKey]bool{}
	for _, remote := range c.remotePolicies.Indexed(namespace) {
		if key, isTwin := c.keyOf(remote); isTwin {
			keys[key] = false
		}
	}
	c.mu.Lock()
	for key := range c.twins {
		if key.namespace == namespace {
			keys[key] = false
		}
	}
	c.mu.Unlock()
	for _, at := range c.work.placements() {
		policies := c.options.Policies.Indexed(at.Host)
		if at.Remote != namespace || len(policies) == 0 {
			continue
		}
		members := c.work.in(at)
		for _, policy := range policies {
			if slices.ContainsFunc(members, needs(policy)) {
				keys[twinKey{namespace, cluster.Key(policy)}] = true
			}
		}
	}
	return keys
}

// mayHoldTwins reports whether an earlier term may have left some in a remote namespace.
func (c *Controller) mayHoldTwins(namespace string) bool {
	c.mu.Lock()
	watched, lookedAt := c.watched[namespace]
	c.mu.Unlock()
	foundEmpty := lookedAt && !watched
	return !foundEmpty && anchor.Lists(c.options.Anchors.ForNamespace(namespace), resource)
}

func (c *Controller) watch(namespace string) {
	c.mu.Lock()
	c.watched[namespace] = true
	c.mu.Unlock()
	c.remotePolicies.Start(c.lifetime, namespace)
}

func (c *Controller) unwatch(namespace string, foundEmpty bool) {
	c.mu.Lock()
	if foundEmpty {
		c.watched[namespace] = false
	} else if c.watched[namespace] {
		delete(c.watched, namespace)
	}
	c.mu.Unlock()
	c.remotePolicies.Stop(namespace)
}

// wanted returns the host policy of a twin that must be there, or nil. In doubt it returns the policy with an error.
func (c *Controller) wanted(ctx context.Context, key twinKey, needed bool) (*networkingv1.NetworkPolicy, error) {
	policy := c.options.Policies.Get(key.policy)
	if c.options.Ignore || policy == nil || !translate.HasTwin(policy) {
		return nil, nil
	}
	if needed || c.stateOf(key).isKept() {
		return policy, nil
	}
	existing := c.existing(key)
	if existing == nil {
		return nil, nil
	}
	// A pod runs out its grace period after its workload has gone from the host, so the remote has the last word.
	pods, err := c.options.Remote.Core.CoreV1().Pods(key.namespace).List(ctx, metav1.ListOptions{
		LabelSelector: metav1.FormatLabelSelector(&existing.Spec.PodSelector), FieldSelector: unfinishedPods, Limit: 1,
	})
	if err != nil {
		return policy, c.options.Remote.Fault(err, "listing", "pods", key.namespace)
	}
	if len(pods.Items) == 0 && pods.Continue == "" {
		return nil, nil
	}
	c.updateState(key, keep)
	return policy, nil
}

// write brings a twin up to date, and remembers for the workloads why it could not.
func (c *Controller) write(ctx context.Context, key twinKey, policy *networkingv1.NetworkPolicy) error {
	err := c.tryWrite(ctx, key, policy)
	switch f := fault.As(err); {
	case err == nil:
		c.setProblem(key, problem{})
	case f != nil:
		p := problem{why: f.Message, passing: f.Reason == fault.RemoteError}
		if f.Reason == fault.RemoteForbidden || f.Reason == fault.HostError {
			p.why += "; farnode doctor prints the missing rules"
		}
		c.setProblem(key, p)
		if !p.passing {
			c.options.Events.Warn(policy, fault.NoNetworkPolicy, c.options.Rules().PolicyFault(policy.Name, p.why).Error())
		}
	}
	return err
}

func (c *Controller) tryWrite(ctx context.Context, key twinKey, policy *networkingv1.NetworkPolicy) error {
	o := c.options
	c.hostNamespaces.Start(c.lifetime, metav1.NamespaceAll)
	if err := c.remotePolicies.State(key.namespace).Err; err != nil {
		return o.Remote.Fault(err, "watching", resource, key.namespace)
	}
	if state := c.hostNamespaces.State(metav1.NamespaceAll); !state.Listed && state.Err != nil {
		return fault.Wait(fault.HostError, "farnode cannot read the labels of the host's namespaces: %v", state.Err)
	}
	policyContext, known := c.contextOf(key.namespace)
	if !known {
		return nil
	}
	// The next term looks for twins only where the anchor says so. No twin is a reason to make a namespace again.
	if gone, err := o.Anchors.Restore(ctx, key.namespace, []string{resource}); gone || err != nil {
		return err
	}
	twin := o.Rules().NetworkPolicy(policy, policyContext)
	if existing := c.existing(key); existing == nil || !isUpToDate(existing, twin.Object) {
		if err := c.spareRunningJobs(key, policy); err != nil {
			return err
		}
	}
	if err := c.createOrUpdate(ctx, key, twin.Object); err != nil {
		return err
	}
	if len(twin.Notes) > 0 {
		o.Events.Note(policy, "Translated", fmt.Sprintf("on remote %q: %s", o.Remote.Name, strings.Join(twin.Notes, "; ")))
	}
	return nil
}

// spareRunningJobs holds a twin back while it would cut a job off from its operator, which would then fail the job.
func (c *Controller) spareRunningJobs(key twinKey, policy *networkingv1.NetworkPolicy) error {
	rules := c.options.Rules()
	isCutOff := func(m member) bool { return m.running != nil && rules.CutsOffOperator(policy, m.kind, m.running) }
	if slices.ContainsFunc(c.work.in(translate.Placement{Host: policy.Namespace, Remote: key.namespace}), isCutOff) {
		return fault.Wait(fault.NoNetworkPolicy, "it would keep the remote's operator from a job that has not finished, "+
			"so name that operator in networkPolicies.operators in farnode's config")
	}
	return nil
}

func (c *Controller) createOrUpdate(ctx context.Context, key twinKey, wanted *networkingv1.NetworkPolicy) (err error) {
	remote, existing := c.options.Remote, c.existing(key)
	var stored *networkingv1.NetworkPolicy
	verb := "updating"
	switch {
	case existing == nil:
		// The namespace stays watched until the cache has shown what this makes.
		c.updateState(key, keep)
		verb = "creating"
		stored, err = remote.NetworkPolicies().Create(ctx, wanted)
	case existing.DeletionTimestamp != nil:
		return fault.Wait(fault.RemoteError, "its twin %s is being deleted", cluster.Key(existing))
	case isUpToDate(existing, wanted):
		return nil
	default:
		updated := existing.DeepCopy()
		updated.Spec = wanted.Spec
		updated.Labels, updated.Annotations = labels.Merge(existing.Labels, wanted.Labels), labels.Merge(existing.Annotations, wanted.Annotations)
		stored, err = remote.NetworkPolicies().Update(ctx, updated)
	}
	cacheIsBehind := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || cluster.IsGone(err, wanted.Name)
	switch {
	case cacheIsBehind:
		// The watch brings the next reconcile.
		return nil
	case err != nil:
		return remote.Fault(err, verb, resource, key.namespace)
	case !isUpToDate(c.remotePolicies.Observe(stored), wanted):
		return fault.Wait(fault.NoNetworkPolicy, "the remote's admission changes its twin %s", cluster.Key(stored))
	}
	return nil
}

// retire deletes a twin, unless a workload has only just asked for it.
func (c *Controller) retire(ctx context.Context, key twinKey) error {
	existing, policy := c.existing(key), c.options.Policies.Get(key.policy)
	mayBeAskedFor := !c.options.Ignore && policy != nil && translate.HasTwin(policy)
	state := c.updateState(key, func(s *twinState) {
		switch {
		case existing == nil && !s.isKept():
			*s = twinState{}
		case existing != nil && (!s.isKept() || !mayBeAskedFor):
			s.retired, s.problem = existing.UID, problem{}
		}
	})
	if existing == nil || state.retired != existing.UID {
		return nil
	}
	err := c.options.Remote.NetworkPolicies().Delete(ctx, existing, nil)
	if err != nil {
		c.updateState(key, func(s *twinState) { s.retired = "" })
	}
	return err
}
