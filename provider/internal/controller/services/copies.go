package services

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// holder is who has a host Service's name on the remote.
type holder int

const (
	nobody        holder = iota
	itsCopy              // The Service's own copy.
	ownOperator          // An operator, for a job of the same host namespace.
	remotesOwner         // Somebody who may write to the remote namespace, and so is trusted with it.
	anotherTenant        // Another's copy or operator, or nobody may have it.
)

// holding is what the remote has for a host Service.
type holding struct {
	holder holder
	// own is the copy under the Service's name, and spare the one under a generated name, which only aliases lead to.
	own, spare *corev1.Service
}

func (h holding) isEmpty() bool { return h.holder == nobody && h.spare == nil }

func (h holding) copies() (copies []*corev1.Service) {
	for _, copied := range []*corev1.Service{h.own, h.spare} {
		if copied != nil {
			copies = append(copies, copied)
		}
	}
	return copies
}

// sourceOf returns the key of the host Service that a Service of the remote is a copy of.
func (c *Controller) sourceOf(remote *corev1.Service) (key types.NamespacedName, ours bool) {
	rules := c.options.Rules()
	key = types.NamespacedName{Namespace: c.tenantOf(remote), Name: remote.Name}
	if key.Namespace == "" || !marks.IsGenerated(remote.Name) {
		return key, key.Namespace != ""
	}
	// The annotation with the source's name may have been removed. A spare that no source accounts for goes by its own name.
	for _, source := range c.sources.Indexed(key.Namespace) {
		if rules.Owner.SpareServiceName(cluster.Key(source)) == remote.Name {
			return cluster.Key(source), true
		}
	}
	return key, true
}

// look reads the cache.
func (c *Controller) look(n placedName) holding {
	rules := c.options.Rules()
	found := c.judge(n, c.remotes.Get(n.remoteKey()))
	spare := c.remotes.Get(types.NamespacedName{Namespace: n.remote, Name: rules.Owner.SpareServiceName(n.hostKey())})
	if spare != nil && c.tenantOf(spare) == n.host {
		found.spare = spare
	}
	return found
}

// judge says whose the remote's Service of a name is. held may be nil.
func (c *Controller) judge(n placedName, held *corev1.Service) holding {
	if held == nil {
		if c.rulesIn(n.place).IsReservedService(n.name) {
			return holding{holder: anotherTenant}
		}
		return holding{holder: nobody}
	}
	key, ours := c.sourceOf(held)
	controller := metav1.GetControllerOfNoCopy(held)
	// A ConfigMap is the anchor of some node.
	ofOperator := controller != nil && controller.Kind != "ConfigMap"
	switch {
	case ours && key == n.hostKey():
		return holding{holder: itsCopy, own: held}
	case ofOperator && c.ownJobMakes(n):
		return holding{holder: ownOperator}
	case !ours && !isForForwardedWork(controller, c.options.Jobs):
		return holding{holder: remotesOwner}
	default:
		return holding{holder: anotherTenant}
	}
}

// isForForwardedWork reports whether a Service's controller, which may be nil, is an anchor or a part of a forwarded job.
// No tenant can have any other operator, such as a database's, make a Service.
func isForForwardedWork(controller *metav1.OwnerReference, forwarded []Jobs) bool {
	if controller == nil {
		return false
	}
	if controller.Kind == "ConfigMap" {
		return marks.IsGenerated(controller.Name)
	}
	kind := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).GroupKind()
	isIt := func(r kinds.Resource) bool { return r.GVK().GroupKind() == kind }
	return slices.ContainsFunc(forwarded, func(jobs Jobs) bool {
		return isIt(jobs.Definition.Resource) || slices.ContainsFunc(jobs.Definition.PodOwners, isIt)
	})
}

// ensure gives a Service a copy under its own name or, if that is taken and an alias can serve, under its spare one.
func (c *Controller) ensure(ctx context.Context, n placedName, source *corev1.Service) (holding, error) {
	found, rules := c.look(n), c.rulesIn(n.place)
	if found.holder == nobody {
		found.holder = c.comingHolder(n)
	}
	if found.holder == nobody {
		held, err := c.create(ctx, c.copyOf(source, n.place))
		if err != nil {
			return found, err
		}
		now := c.judge(n, held)
		found.holder, found.own = now.holder, now.own
	}
	isTaken := found.holder == anotherTenant || found.holder == remotesOwner
	aliasServes := rules.SharesNamespace() && hasAddress(source)
	if needsSpare := isTaken && aliasServes && found.spare == nil; !needsSpare {
		return found, nil
	}
	wanted := c.copyOf(source, n.place)
	wanted.Name = rules.Owner.SpareServiceName(n.hostKey())
	held, err := c.create(ctx, wanted)
	if err == nil && rules.ServiceTenant(held) == n.host {
		found.spare = held
	}
	return found, err
}

// comingHolder keeps a free name for the operator that is about to make a Service of it.
func (c *Controller) comingHolder(n placedName) holder {
	for job := range c.jobsIn(place{metav1.NamespaceAll, n.remote}, func(w Workload) bool { return w.needs(n.name) }) {
		if job.Object.GetNamespace() == n.host {
			return ownOperator
		}
		return anotherTenant
	}
	return nobody
}

// create returns the Service that has the name afterwards, whoever made it.
func (c *Controller) create(ctx context.Context, wanted *corev1.Service) (*corev1.Service, error) {
	remote := c.options.Remote
	if err := c.anchorTo(ctx, wanted); err != nil {
		return nil, err
	}
	if held, err := c.createAtOldAddress(ctx, wanted); held != nil || err != nil {
		return held, err
	}
	key := cluster.Key(wanted)
	c.justMade.Store(key, wanted)
	// A watch that is down may never report it.
	time.AfterFunc(idleTimeout, func() { c.justMade.CompareAndDelete(key, wanted) })
	held, err := remote.Services().Create(ctx, wanted)
	if err != nil {
		c.justMade.CompareAndDelete(key, wanted)
	}
	if !apierrors.IsAlreadyExists(err) {
		return held, remote.Fault(err, "creating", resource, wanted.Namespace)
	}
	held, err = remote.Services().Live(ctx, wanted.Namespace, wanted.Name)
	if err == nil && held == nil {
		return nil, fault.Wait(fault.RemoteError, "Service %s on remote %q has only just gone", key, remote.Name)
	}
	return held, remote.Fault(err, "reading", resource, wanted.Namespace)
}

// oldAddress is that of a copy that has gone.
type oldAddress struct {
	address string
	since   time.Time
}

// createAtOldAddress keeps the aliases of running pods true when a copy is made again, as after somebody has deleted the anchor.
// It returns nil if there is no such address to be had.
func (c *Controller) createAtOldAddress(ctx context.Context, wanted *corev1.Service) (*corev1.Service, error) {
	n := placedName{place{wanted.Labels[marks.HostNamespaceLabel], wanted.Namespace}, wanted.Name}
	remembered, _ := c.addresses.Get(n)
	old, hadOne := remembered.(oldAddress)
	if !hadOne || !hasAddress(wanted) {
		return nil, nil
	}
	again := wanted.DeepCopy()
	again.Spec.ClusterIP = old.address
	created, err := c.options.Remote.Services().Create(ctx, again)
	switch {
	case err == nil:
		c.addresses.Remove(n)
		return created, nil
	case apierrors.IsInvalid(err) && time.Since(old.since) < idleTimeout:
		// An API server reports a deletion before it frees the address.
		return nil, fault.Wait(fault.RemoteError, "the address of Service %s on remote %q is not free yet", n.remoteKey(), c.options.Remote.Name)
	default:
		return nil, nil
	}
}

func (c *Controller) anchorTo(ctx context.Context, wanted *corev1.Service) error {
	controller, err := c.options.Anchors.Ensure(ctx, wanted.Namespace, resource)
	wanted.OwnerReferences = []metav1.OwnerReference{controller}
	return err
}

// update brings a copy up to its source, and puts back what somebody on the remote has changed.
func (c *Controller) update(ctx context.Context, wanted, copied *corev1.Service) error {
	remote := c.options.Remote
	if hasAddress(wanted) != hasAddress(copied) || isExternal(wanted) != isExternal(copied) {
		// No update can give a Service an address, or take it away.
		return c.remove(ctx, copied)
	}
	digest := func(version string) string { return fmt.Sprint(version, wanted.Annotations) }
	// A webhook that takes the marks off again must not start an endless contest.
	isMarked := hasMarksOf(wanted, copied) && translate.HasBothOwners(copied)
	if last, _ := c.written.Load(copied.UID); last == digest(copied.ResourceVersion) {
		return nil
	}
	if isMarked && (hasSpecOf(wanted, copied) || c.holdsBackRepair(copied)) {
		return nil
	}
	if err := c.anchorTo(ctx, wanted); err != nil {
		return err
	}
	// Running pods may know its address, so it must not go with the anchor.
	wanted.OwnerReferences = translate.WithItselfAsOwner(wanted.OwnerReferences, copied, translate.ServiceKind)
	wanted.Name, wanted.UID, wanted.ResourceVersion, wanted.Finalizers = copied.Name, copied.UID, copied.ResourceVersion, copied.Finalizers
	updated, err := remote.Services().Update(ctx, wanted)
	if apierrors.IsConflict(err) {
		return err
	}
	if err == nil {
		c.tenants.Store(copied.UID, wanted.Labels[marks.HostNamespaceLabel])
		c.written.Store(copied.UID, digest(c.remotes.Observe(updated).ResourceVersion))
	}
	return remote.Fault(err, "updating", resource, wanted.Namespace)
}

// hasMarksOf also covers a change of the source's spec, whose digest is among the annotations.
func hasMarksOf(wanted, copied *corev1.Service) bool {
	holds := func(part, whole labels.Set) bool { return labels.ValidatedSetSelector(part).Matches(whole) }
	return holds(wanted.Labels, copied.Labels) && holds(wanted.Annotations, copied.Annotations)
}

func (c *Controller) remove(ctx context.Context, copied *corev1.Service) error {
	err := c.options.Remote.Services().Delete(ctx, copied, nil)
	if err == nil {
		c.remotes.Forget(copied)
		// The watch no longer reports what the cache has forgotten, and another Service may be waiting for the name.
		c.remoteChanged(copied, true)
	}
	return c.options.Remote.Fault(err, "deleting", resource, copied.Namespace)
}
