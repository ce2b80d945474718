package leave

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// sweepAll removes all that the node made on the remote.
func (l *Leave) sweepAll(ctx context.Context, remote *cluster.Remote) error {
	anchors, err := l.anchors(ctx, remote, l.Owner.Labels(anchor.Kind))
	if err != nil {
		return fmt.Errorf("listing ConfigMaps: %w", err)
	}
	for _, scope := range scopesToSweep(slices.Concat(remote.Scopes(), l.Former(l.inUse).Namespaces), anchors) {
		// What still runs is given its time to stop before its Secrets go.
		for _, phase := range [][]copyKind{workloadKinds(l.Settings, l.inUse, anchors), twinKinds(anchors), supportKinds} {
			if err := l.sweep(ctx, remote, scope, phase); err != nil {
				return err
			}
		}
	}
	return nil
}

// scopesToSweep adds each namespace that has an anchor, such as those that an earlier config used.
func scopesToSweep(configured []string, anchors []corev1.ConfigMap) []string {
	scopes := slices.Clone(configured)
	for _, a := range anchors {
		if !slices.Contains(scopes, a.Namespace) {
			scopes = append(scopes, a.Namespace)
		}
	}
	return scopes
}

func workloadKinds(s install.Settings, inUse marks.InUse, anchors []corev1.ConfigMap) (all []copyKind) {
	for _, d := range s.Known {
		// The rule for a kind may never have been granted, or have gone with its plugin, which join takes away only once its jobs have gone.
		sent := slices.ContainsFunc(anchors, func(a corev1.ConfigMap) bool { return anchor.Lists(&a, d.Resource.String()) })
		enabledAndSent := sent && slices.Contains(s.Definitions, d)
		mayRun := enabledAndSent || install.Defines(s.Former(inUse).Definitions, d.Resource.String())
		all = append(all, copyKind{resource: d.Resource.GVR(), kind: d.Resource.Kind, optional: !mayRun})
	}
	return append(all, coreKind("pods", kinds.PodKind))
}

// twinKinds are those of the twins of the host's NetworkPolicies and PodDisruptionBudgets. A Role needs no rule for the first until
// there has been a twin. The remote's owner may take away the rule for the second at any time, and then deletes those twins.
func twinKinds(anchors []corev1.ConfigMap) []copyKind {
	hasPolicies := slices.ContainsFunc(anchors, func(a corev1.ConfigMap) bool { return anchor.Lists(&a, marks.NetworkPolicyResource) })
	return []copyKind{
		{resource: networkingv1.SchemeGroupVersion.WithResource(marks.NetworkPolicyResource), kind: marks.NetworkPolicyKind, optional: !hasPolicies},
		{resource: policyv1.SchemeGroupVersion.WithResource(marks.BudgetResource), kind: marks.BudgetKind, optional: true},
	}
}

// supportKinds have the anchors last, as they say what else there is.
var supportKinds = []copyKind{
	coreKind("pods", marks.RelayKind),
	coreKind("services", marks.HostServiceKind),
	coreKind("services", translate.ServiceKind),
	coreKind("secrets", string(marks.Secret)),
	coreKind("configmaps", string(marks.ConfigMap)),
	coreKind("configmaps", anchor.Kind),
}

func coreKind(resource, kind string) copyKind {
	return copyKind{resource: corev1.SchemeGroupVersion.WithResource(resource), kind: kind}
}

// sweep returns when no copy of these kinds is left in one namespace, or in all.
func (l *Leave) sweep(ctx context.Context, remote *cluster.Remote, scope string, all []copyKind) error {
	return l.until(ctx, "the copies to go", func(ctx context.Context) (bool, error) {
		gone := true
		for _, kind := range all {
			found, err := l.remove(ctx, remote, scope, kind)
			if err != nil {
				return false, err
			}
			gone = gone && !found
		}
		return gone, nil
	})
}

// copyKind is one kind of object that a node makes on the remote.
type copyKind struct {
	resource schema.GroupVersionResource
	kind     string
	// optional says that it is no error if listing it is forbidden.
	optional bool
}

func (l *Leave) remove(ctx context.Context, remote *cluster.Remote, scope string, k copyKind) (found bool, err error) {
	client := remote.Metadata.Resource(k.resource)
	// A copy may have lost its labels, but it would cost too much to read all that a whole cluster has.
	var options metav1.ListOptions
	if scope == metav1.NamespaceAll {
		options.LabelSelector = l.Owner.Labels(k.kind).String()
	}
	list, err := client.Namespace(scope).List(ctx, options)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err) && k.optional:
		return false, nil
	case err != nil:
		return false, fmt.Errorf("listing %s: %w", k.resource.Resource, err)
	}
	for i := range list.Items {
		object := &list.Items[i]
		if !isOwn(l.Owner, object, k.kind) {
			continue
		}
		found = true
		err := deleteCopy(ctx, client.Namespace(object.Namespace), object)
		// The next round sees to one that has changed.
		changed := apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err)
		if err != nil && !changed {
			return true, fmt.Errorf("removing %s %s: %w", k.kind, cluster.Key(object), err)
		}
	}
	return found, nil
}

// deleteCopy deletes a copy unless it has changed since it was read, and takes farnode's finalizer off it.
func deleteCopy(ctx context.Context, client metadata.ResourceInterface, object metav1.Object) (err error) {
	if object.GetDeletionTimestamp() == nil {
		unchanged := &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
		err = client.Delete(ctx, object.GetName(), metav1.DeleteOptions{
			Preconditions: unchanged, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if patch := marks.RemoveFinalizer(object); patch != nil && err == nil {
		_, err = client.Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// isOwn does not go by labels alone: a template can put any on an operator's pod, and anybody can clone a copy.
func isOwn(owner marks.Owner, object *metav1.PartialObjectMetadata, kind string) bool {
	if _, created := owner.CreatedFor(object); created {
		return true
	}
	_, stamped := owner.Source(object, kind)
	_, isCopy := owner.Workload(object, kind)
	switch kind {
	case anchor.Kind, marks.NetworkPolicyKind, string(marks.Secret), string(marks.ConfigMap):
		return stamped && marks.IsGenerated(object.Name)
	case marks.BudgetKind:
		return owner.IsBudgetTwin(object)
	case marks.RelayKind:
		return owner.IsRelay(object)
	case marks.HostServiceKind:
		_, isStandIn := owner.HostService(object)
		return isStandIn
	case kinds.PodKind:
		controller := metav1.GetControllerOfNoCopy(object)
		hasOtherController := controller != nil && controller.Name != owner.AnchorName()
		isOperatorsPod := hasOtherController && !slices.Contains(object.Finalizers, marks.Finalizer)
		return isCopy && !isOperatorsPod
	default:
		return isCopy
	}
}
