package leave

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// removeCRDs removes those that join made, unless that would take an object or another node's kind with it.
func (l *Leave) removeCRDs(ctx context.Context) error {
	other, err := l.anotherNode(ctx)
	if err != nil {
		return err
	}
	for _, kind := range crds.Kinds(l.Known) {
		crd, err := kind.Get(ctx, &l.Host.Clients)
		if err != nil {
			return fmt.Errorf("reading the CRD %s: %w", kind.Name(), err)
		}
		if crd == nil || crd.GetAnnotations()[marks.CreatedAnnotation] == "" {
			continue
		}
		d, objects, err := inventory.New(l.Host).Resources(ctx, kind)
		switch {
		case err != nil:
			return err
		case d == nil || len(objects) > 0:
			l.say("host: kept the CRD %s, since deleting it would delete its objects", kind.Name())
		case other != "":
			l.say("host: kept the CRD %s for node %s", kind.Name(), other)
		default:
			if err := (install.Object{Unstructured: crd.Unstructured}).Delete(ctx, l.Host.Dynamic); err != nil {
				return err
			}
			l.say("host: removed the CRD %s", kind.Name())
		}
	}
	return nil
}

// anotherNode names one that stays, if there is any. It may be installed and not have started yet.
func (l *Leave) anotherNode(ctx context.Context) (string, error) {
	nodes, err := l.Host.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: marks.ClusterLabel})
	if err != nil {
		return "", fmt.Errorf("listing nodes: %w", err)
	}
	if len(nodes.Items) > 0 {
		return nodes.Items[0].Name, nil
	}
	bindings, err := l.Host.Core.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{LabelSelector: marks.InstallLabel})
	if err != nil {
		return "", fmt.Errorf("listing ClusterRoleBindings: %w", err)
	}
	for _, binding := range bindings.Items {
		if node := binding.Labels[marks.InstallLabel]; node != l.Owner.Node && binding.Name == install.Name(node) {
			return node, nil
		}
	}
	return "", nil
}

// removeNamespace removes one that join or this node made, if nobody has put anything in it.
func (l *Leave) removeNamespace(ctx context.Context, c *cluster.Clients, side, name string) error {
	namespaces := c.Core.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading namespace %q: %w", name, err)
	}
	madeByFarnode := namespace.Annotations[marks.CreatedAnnotation] != "" || namespace.Labels[marks.OwnerLabel] == l.Owner.ID()
	if !madeByFarnode || namespace.DeletionTimestamp != nil {
		return nil
	}
	if err := checkEmpty(ctx, c, name); err != nil {
		l.say("%s: kept the namespace %s: %v", side, name, err)
		return nil
	}
	if err := namespaces.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(namespace.UID))); err != nil {
		return fmt.Errorf("deleting namespace %q: %w", name, err)
	}
	l.say("%s: removed the namespace %s", side, name)
	return nil
}

// checkEmpty returns an error that names something which keeps the namespace in use.
func checkEmpty(ctx context.Context, c *cluster.Clients, namespace string) error {
	groups, err := discovery.ServerPreferredNamespacedResources(c.Core.Discovery())
	if err != nil {
		return fmt.Errorf("what it holds is not known: %w", err)
	}
	held := map[string]metav1.PartialObjectMetadata{}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		version, _ := schema.ParseGroupVersion(group.GroupVersion) // discovery has parsed it
		for _, resource := range group.APIResources {
			// Endpoints follow their Service without naming it as their owner.
			if resource.Name == "events" || resource.Name == "endpoints" {
				continue
			}
			list, err := c.Metadata.Resource(version.WithResource(resource.Name)).Namespace(namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				return fmt.Errorf("what it holds is not known: %w", err)
			}
			for _, object := range list.Items {
				held[resource.Kind+" "+object.Name] = object
			}
		}
	}
	namespacedKinds := sets.New[string]()
	for _, group := range groups {
		for _, resource := range group.APIResources {
			namespacedKinds.Insert(resource.Kind)
		}
	}
	for name, object := range held {
		if keepsNamespace(name, object.ObjectMeta, namespacedKinds) {
			return fmt.Errorf("it holds %s", name)
		}
	}
	return nil
}

// keepsNamespace overlooks what Kubernetes puts in every namespace, and what is on its way out.
func keepsNamespace(kindAndName string, object metav1.ObjectMeta, namespacedKinds sets.Set[string]) bool {
	inEveryNamespace := kindAndName == "ServiceAccount default" || kindAndName == "ConfigMap kube-root-ca.crt"
	if inEveryNamespace || object.DeletionTimestamp != nil {
		return false
	}
	// Another owner in the namespace is judged itself, or has gone. One outside it keeps its object in use, and a pod's copy keeps itself.
	keeps := func(owner metav1.OwnerReference) bool {
		return !namespacedKinds.Has(owner.Kind) || owner.UID == object.UID
	}
	return len(object.OwnerReferences) == 0 || slices.ContainsFunc(object.OwnerReferences, keeps)
}
