package install

import (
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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// OnHost returns what is installed for a node, in the order in which to delete it: rights before
// their fence, and last what tells a second attempt about the installation.
func OnHost(ctx context.Context, host *cluster.Host, namespace, node string) (found []Object, err error) {
	own, shared := Labels(node).String(), marks.SharerPrefix+node
	for _, kind := range []struct {
		runtime.Object
		namespace, selector string
	}{
		{&rbacv1.RoleBinding{}, "", own}, {&rbacv1.Role{}, "", own}, {&rbacv1.ClusterRole{}, "", own}, {&corev1.ServiceAccount{}, namespace, own},
		{&admissionv1.ValidatingAdmissionPolicyBinding{}, "", own}, {&admissionv1.ValidatingAdmissionPolicy{}, "", own},
		{&admissionv1.ValidatingAdmissionPolicyBinding{}, "", shared}, {&admissionv1.ValidatingAdmissionPolicy{}, "", shared},
		{&policyv1.PodDisruptionBudget{}, namespace, own}, {&appsv1.Deployment{}, namespace, own}, {&corev1.ConfigMap{}, namespace, own},
		{&corev1.Secret{}, namespace, own}, {&rbacv1.ClusterRoleBinding{}, "", own},
	} {
		resource := objectOf(kind.Object).Resource()
		list, err := host.Dynamic.Resource(resource).Namespace(kind.namespace).List(ctx, metav1.ListOptions{LabelSelector: kind.selector})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("listing %s on the host: %w", resource.Resource, err)
		}
		for i := range list.Items {
			// The host may also be a remote, of this node or of another host's that has the same name.
			if o := (Object{&list.Items[i]}); o.GetAnnotations()[marks.HostClusterAnnotation] == "" && o.GetName() != remoteName(node) {
				found = append(found, o)
			}
		}
	}
	return found, nil
}

// OnRemote returns the node's account on the remote, and its roles wherever this user may look, in the order in which to delete them.
func (s *Site) OnRemote(ctx context.Context, remote *cluster.Remote) (found []Object, err error) {
	account, scopes := s.Account(), remote.Scopes()
	for _, kind := range []struct {
		runtime.Object
		// needed are where it must be possible to look.
		needed []string
	}{
		{&rbacv1.RoleBinding{}, scopes}, {&rbacv1.Role{}, scopes}, {&rbacv1.ClusterRoleBinding{}, nil}, {&rbacv1.ClusterRole{}, nil},
		{&corev1.Secret{}, []string{account.Namespace}}, {&corev1.ServiceAccount{}, []string{account.Namespace}},
	} {
		resource := objectOf(kind.Object).Resource()
		list := func(namespace string) error {
			objects, err := remote.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: Labels(s.Owner.Node).String()})
			if err != nil {
				return fmt.Errorf("listing %s on the remote: %w", resource.Resource, err)
			}
			for i := range objects.Items {
				// One that names no host is known only by its name and its place.
				o := Object{&objects.Items[i]}
				expected := o.GetName() == account.Name && (slices.Contains(kind.needed, o.GetNamespace()) || o.GetNamespace() == scopes[0])
				if host := o.GetAnnotations()[marks.HostClusterAnnotation]; host == string(s.Owner.Host) || host == "" && expected {
					found = append(found, o)
				}
			}
			return nil
		}
		if err := list(metav1.NamespaceAll); !apierrors.IsForbidden(err) {
			if err != nil {
				return nil, err
			}
			continue
		}
		for _, namespace := range kind.needed {
			if err := list(namespace); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// Delete deletes an object that was read. It is no error if it has gone.
func (o Object) Delete(ctx context.Context, client dynamic.Interface) error {
	err := o.In(client).Delete(ctx, o.GetName(), metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(o.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", o, err)
	}
	return nil
}

// Live reads the object from a cluster. Its Unstructured is nil if there is none.
func (o Object) Live(ctx context.Context, client dynamic.Interface) (Object, error) {
	live, err := o.In(client).Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Object{}, nil
	}
	if err != nil {
		return Object{}, fmt.Errorf("reading %s: %w", o, err)
	}
	return Object{live}, nil
}

// Exists is for what Live returns.
func (o Object) Exists() bool { return o.Unstructured != nil }

// IsFor reports whether an object on the remote was installed for this node of this host.
// One that its owner applied from a dry run names no host.
func (o Object) IsFor(owner marks.Owner) bool {
	host := o.GetAnnotations()[marks.HostClusterAnnotation]
	return o.GetLabels()[marks.InstallLabel] == owner.Node && (host == "" || host == string(owner.Host))
}
