package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// OnHost returns what is installed for a node, in the order in which to delete it: roles before
// the policies that narrow them, and last what tells a second attempt about the installation.
func OnHost(ctx context.Context, host *cluster.Host, namespace, node string) (found []Object, err error) {
	own, shared := Labels(node).String(), marks.SharerPrefix+node
	for _, kind := range []struct {
		runtime.Object
		namespace, selector string
	}{
		{&rbacv1.RoleBinding{}, "", own},
		{&rbacv1.Role{}, "", own},
		{&rbacv1.ClusterRole{}, "", own},
		{&corev1.ServiceAccount{}, namespace, own},
		{&admissionv1.ValidatingAdmissionPolicyBinding{}, "", own},
		{&admissionv1.ValidatingAdmissionPolicy{}, "", own},
		{&admissionv1.ValidatingAdmissionPolicyBinding{}, "", shared},
		{&admissionv1.ValidatingAdmissionPolicy{}, "", shared},
		{&policyv1.PodDisruptionBudget{}, namespace, own},
		{&appsv1.Deployment{}, namespace, own},
		{&corev1.ConfigMap{}, namespace, own},
		{&corev1.Secret{}, namespace, own},
		{&rbacv1.ClusterRoleBinding{}, "", own},
	} {
		objects, err := listOnHost(ctx, host, kind.Object, kind.namespace, kind.selector)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			// The host may also be a remote, of this node or of another host's that has the same name.
			forRemoteAccount := o.HostCluster() != "" || o.GetName() == remoteName(node)
			if !forRemoteAccount {
				found = append(found, o)
			}
		}
	}
	return found, nil
}

// listOnHost returns nothing for a kind that the host does not serve.
func listOnHost(ctx context.Context, host *cluster.Host, kind runtime.Object, namespace, selector string) (objects []Object, err error) {
	resource := objectOf(kind).Resource()
	list, err := host.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s on the host: %w", resource.Resource, err)
	}
	for i := range list.Items {
		objects = append(objects, Object{&list.Items[i]})
	}
	return objects, nil
}

// OnRemote returns the node's account on the remote, and its roles wherever this user may look, in the order in which to delete them.
func (t *Target) OnRemote(ctx context.Context, remote *cluster.Remote) (found []Object, err error) {
	scopes, ofAccount := remote.Scopes(), []string{t.Account().Namespace}
	for _, kind := range []struct {
		runtime.Object
		// needed are the namespaces where it must be possible to look.
		needed []string
	}{
		{&rbacv1.RoleBinding{}, scopes},
		{&rbacv1.Role{}, scopes},
		{&rbacv1.ClusterRoleBinding{}, nil},
		{&rbacv1.ClusterRole{}, nil},
		{&corev1.Secret{}, ofAccount},
		{&corev1.ServiceAccount{}, ofAccount},
	} {
		resource := objectOf(kind.Object).Resource()
		objects, err := listWherePermitted(ctx, remote.Dynamic.Resource(resource), Labels(t.Owner.Node).String(), kind.needed, t.FormerNamespaces)
		if err != nil {
			return nil, fmt.Errorf("listing %s on the remote: %w", resource.Resource, err)
		}
		for i := range objects {
			if o := (Object{&objects[i]}); t.ownsOnRemote(o, append([]string{scopes[0]}, kind.needed...)) {
				found = append(found, o)
			}
		}
	}
	return found, nil
}

// ownsOnRemote takes an object with the node's labels. One that names no host is known only by its name and its namespace.
func (t *Target) ownsOnRemote(o Object, expectedIn []string) bool {
	if o.HostCluster() == t.Owner.Host {
		return true
	}
	// The Secret of a token goes by its account's name.
	name := cmp.Or(o.GetAnnotations()[corev1.ServiceAccountNameKey], o.GetName())
	return o.HostCluster() == "" && name == t.Account().Name && slices.Contains(expectedIn, o.GetNamespace())
}

// listWherePermitted lists in all namespaces. If that is forbidden, it lists in the needed ones, and in those
// former ones that the user still has. With none needed, the resource is in no namespace.
func listWherePermitted(
	ctx context.Context, client dynamic.NamespaceableResourceInterface, selector string, needed, former []string,
) (items []unstructured.Unstructured, err error) {
	options := metav1.ListOptions{LabelSelector: selector}
	list, err := client.List(ctx, options)
	if err == nil {
		return list.Items, nil
	}
	if !apierrors.IsForbidden(err) {
		return nil, err
	}
	if len(needed) == 0 {
		return nil, nil
	}
	for _, namespace := range sets.List(sets.New(needed...).Insert(former...)) {
		list, err := client.Namespace(namespace).List(ctx, options)
		if apierrors.IsForbidden(err) && !slices.Contains(needed, namespace) {
			continue
		}
		if err != nil {
			return nil, err
		}
		items = append(items, list.Items...)
	}
	return items, nil
}
