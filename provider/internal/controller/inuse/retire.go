package inuse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// formerKey is the queue's key for the look at all that is former.
	formerKey = "/former"
	// firstCheck lets a create of the last leader arrive, and checkInterval paces the checks after that.
	firstCheck, checkInterval = 20 * time.Second, 10 * time.Second
)

// emptied are the former namespaces and resources that hold nothing any more.
type emptied struct{ namespaces, resources []string }

// checkFormer ends the term if a former namespace or kind has emptied. It asks the remote itself, as that cannot be taken back.
func (c *Controller) checkFormer(ctx context.Context) error {
	o := c.options
	if len(o.Remote.Former())+len(o.Kinds.TurnedOff) == 0 {
		return nil
	}
	defer c.queue.AddAfter(formerKey, checkInterval)
	var found emptied
	for _, former := range o.Remote.Former() {
		if c.namespaceIsEmpty(ctx, former.Name) {
			found.namespaces = append(found.namespaces, former.Name)
		}
	}
	for _, d := range o.Kinds.TurnedOff {
		if c.kindIsEmpty(ctx, d) {
			found.resources = append(found.resources, d.Resource.String())
		}
	}
	if len(found.namespaces)+len(found.resources) > 0 {
		c.mu.Lock()
		c.emptied = found
		c.mu.Unlock()
		o.EndTerm()
	}
	return nil
}

func (c *Controller) namespaceIsEmpty(ctx context.Context, name string) bool {
	for _, resource := range c.resourcesIn(name) {
		if outstanding, known := c.options.Outstanding(resource); !known || outstanding.Has(name) {
			return false
		}
	}
	for _, gvr := range c.versionsOf(c.resourcesIn(name)) {
		used := false
		err := c.eachOwn(ctx, gvr, name, func(object *metav1.PartialObjectMetadata) { used = used || !isSupport(object) })
		if used || !c.noLongerMatters(err) {
			return false
		}
		if has, err := c.hasUnmarkedCopies(ctx, gvr, name); has || !c.noLongerMatters(err) {
			return false
		}
	}
	return true
}

// hasUnmarkedCopies looks for the copies of workloads that no selector finds. Nothing would search a namespace that was given up.
func (c *Controller) hasUnmarkedCopies(ctx context.Context, gvr schema.GroupVersionResource, name string) (has bool, err error) {
	resource := gvr.GroupResource().String()
	if resource != "pods" && len(ofResource(c.options.Kinds.Followed(), resource)) == 0 {
		return false, nil
	}
	err = c.options.Remote.EachMetadata(ctx, gvr, name, "", func(object *metav1.PartialObjectMetadata) {
		_, isCopy := c.options.Owner.CreatedFor(object)
		has = has || isCopy
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return has, err
}

func (c *Controller) kindIsEmpty(ctx context.Context, d *kinds.Definition) bool {
	outstanding, known := c.options.Outstanding(d.Resource.String())
	if !known {
		c.warn(fault.HostError, fmt.Sprintf("plugin %s is turned off while it may have jobs, and farnode cannot read %s on the host; "+
			"their results wait on the remote, and farnode doctor prints the missing rules", d.Plugin, d.Resource))
	}
	if !known || outstanding.Len() > 0 {
		return false
	}
	for _, n := range c.current().Namespaces {
		if !slices.Contains(n.Resources, d.Resource.String()) {
			continue
		}
		for _, version := range ofResource(c.options.Kinds.TurnedOff, d.Resource.String()) {
			if has, err := c.hasCopies(ctx, n.Name, version); has || !c.noLongerMatters(err) {
				return false
			}
		}
	}
	return true
}

// noLongerMatters reports whether a list's outcome lets farnode give a place up, where no workload on the host has anything to wait for.
func (c *Controller) noLongerMatters(err error) bool {
	if apierrors.IsForbidden(err) {
		c.warn(fault.RemoteForbidden, "farnode may no longer look where an earlier config sent work. All of that work has ended, "+
			"but its finished copies stay there: "+err.Error())
	}
	return err == nil || apierrors.IsForbidden(err)
}

func (c *Controller) warn(reason fault.Reason, message string) {
	if node := c.options.Node.Object(); node != nil {
		c.options.Events.Warn(node, reason, message)
	}
}

// versionsOf returns where to look for the resources that an anchor lists. Those of Kubernetes itself all have the version v1.
func (c *Controller) versionsOf(resources []string) (all []schema.GroupVersionResource) {
	for _, resource := range resources {
		definitions := slices.Concat(ofResource(c.options.Kinds.Followed(), resource), c.options.Kinds.unfollowed([]string{resource}))
		for _, d := range definitions {
			all = append(all, d.Resource.GVR())
		}
		switch {
		case resource == marks.NetworkPolicyResource:
			all = append(all, c.options.Remote.NetworkPolicies().GVR)
		case resource == marks.BudgetResource:
			all = append(all, c.options.Remote.Budgets().GVR)
		case len(definitions) == 0:
			all = append(all, schema.ParseGroupResource(resource).WithVersion("v1"))
		}
	}
	return all
}

func (c *Controller) hasCopies(ctx context.Context, name string, d *kinds.Definition) (has bool, err error) {
	err = c.eachOwn(ctx, d.Resource.GVR(), name, func(object *metav1.PartialObjectMetadata) {
		// An operator's child can have the marks and the name of a copy of another kind, as a TrainJob's JobSet has.
		has = has || object.Labels[marks.KindLabel] == strings.ToLower(d.Resource.Kind) || c.isCreator(object)
	})
	return has, err
}

func (c *Controller) isCreator(object metav1.Object) bool {
	_, created := c.options.Owner.CreatedFor(object)
	return created
}

// eachOwn visits the objects that this node has marked, but for clones that somebody has made of a workload's copy.
func (c *Controller) eachOwn(ctx context.Context, gvr schema.GroupVersionResource, name string, visit func(*metav1.PartialObjectMetadata)) error {
	owner := c.options.Owner
	selector := labels.Set{marks.OwnerLabel: owner.ID()}.String()
	err := c.options.Remote.EachMetadata(ctx, gvr, name, selector, func(object *metav1.PartialObjectMetadata) {
		hostName := object.Annotations[marks.HostNameAnnotation]
		_, isCopy := owner.Identify(object, object.Labels[marks.KindLabel])
		if isCopy || marks.IsGenerated(object.Name) || hostName == object.Name {
			visit(object)
		}
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// isSupport reports whether an object is there only for the sake of copies, and stays for as long as its namespace is watched.
func isSupport(object *metav1.PartialObjectMetadata) bool {
	return slices.ContainsFunc([]string{anchor.Kind, marks.RelayKind, marks.HostServiceKind}, func(kind string) bool {
		return object.Labels[marks.KindLabel] == strings.ToLower(kind)
	})
}

// Finish removes what has emptied, and takes it off the Node. Call it when the term's controllers have stopped,
// as they would make it again. What fails here stays former, and is tried again by the next term.
func (c *Controller) Finish(ctx context.Context) error {
	c.mu.Lock()
	found := c.emptied
	c.mu.Unlock()
	if len(found.namespaces)+len(found.resources) == 0 {
		return nil
	}
	if err := c.options.Lease.Check(); err != nil {
		return err
	}
	var errs []error
	for _, resource := range found.resources {
		errs = append(errs, c.dropResource(ctx, resource))
	}
	for _, name := range found.namespaces {
		errs = append(errs, c.dropNamespace(ctx, name))
	}
	return cmp.Or(append(errs, c.publish(ctx))...)
}

func (c *Controller) dropResource(ctx context.Context, resource string) error {
	for _, n := range c.current().Namespaces {
		if !slices.Contains(n.Resources, resource) {
			continue
		}
		err := c.options.Anchors.Unlist(ctx, n.Name, resource)
		if f := fault.As(err); f != nil && f.Reason != fault.RemoteForbidden {
			return err
		}
		c.mu.Lock()
		c.namespaces[n.Name].resources.Delete(resource)
		c.mu.Unlock()
	}
	return nil
}

func (c *Controller) dropNamespace(ctx context.Context, name string) error {
	// The config may name a former namespace, for the work of its namesake alone.
	stays := slices.Contains(c.options.Config.Remote.Scopes(), name)
	if !stays {
		if err := c.removeSupport(ctx, name); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.namespaces[name]; known != nil && stays {
		known.shared = false
	} else {
		delete(c.namespaces, name)
	}
	return nil
}

// removeSupport deletes the stand-ins, and then the anchor, which takes the relays with it.
func (c *Controller) removeSupport(ctx context.Context, name string) error {
	core, owner := c.options.Remote.Core.CoreV1(), c.options.Owner
	standIns, err := core.Services(name).List(ctx, metav1.ListOptions{LabelSelector: owner.Labels(marks.HostServiceKind).String()})
	if err != nil {
		return err
	}
	for _, standIn := range standIns.Items {
		if _, ours := owner.HostService(&standIn); ours {
			err = cmp.Or(err, c.options.Remote.Services().Delete(ctx, &standIn, nil))
		}
	}
	if err == nil {
		err = core.ConfigMaps(name).Delete(ctx, owner.AnchorName(), metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
