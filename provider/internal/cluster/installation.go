package cluster

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Installation ties what farnode registers with the host's admission to its RBAC objects. Those registrations must
// hold while farnode is down and when its Node is deleted, but must end when it is uninstalled.
type Installation struct {
	Client kubernetes.Interface
	Node   string
	// account returns farnode's service account on the host, which a new kubeconfig may change. That is empty for any other kind of user.
	account func() types.NamespacedName
	watches *watchHealth
}

// Installation asks the host who farnode is.
func (h *Host) Installation(ctx context.Context, node string) (Installation, error) {
	if err := h.current.Load().identify(ctx, h.Unthrottled); err != nil {
		return Installation{}, fmt.Errorf("asking the host for farnode's own user: %w", err)
	}
	return Installation{Client: h.Unthrottled, Node: node, account: h.Account, watches: h.watches}, nil
}

// authorizerCEL is empty unless farnode has a service account.
func (i Installation) authorizerCEL() string {
	if i.account == nil {
		return ""
	}
	account := i.account()
	if account.Name == "" {
		return ""
	}
	return fmt.Sprintf(`authorizer.serviceAccount(%q, %q)`, account.Namespace, account.Name)
}

// Webhooks returns the host's MutatingWebhookConfigurations.
func (i Installation) Webhooks() Source {
	in := func(string) cache.ListerWatcherWithContext {
		return listWatch(i.Client.AdmissionregistrationV1().MutatingWebhookConfigurations())
	}
	return Source{GVR: admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), in: in, watches: i.watches}
}

func isUnavailable(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

// Owners returns the node's ClusterRole, or nothing for a farnode that was not installed with one.
func (i Installation) Owners(ctx context.Context) ([]metav1.OwnerReference, error) {
	role, err := i.Client.RbacV1().ClusterRoles().Get(ctx, marks.HostRole(i.Node), metav1.GetOptions{})
	if isUnavailable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the node's ClusterRole on the host: %w", err)
	}
	return []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}}, nil
}

// MayDelete reports whether farnode may delete an object of the group admissionregistration.k8s.io.
func (i Installation) MayDelete(ctx context.Context, resource, name string) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "delete", Group: admissionv1.GroupName, Resource: resource, Name: name},
	}}
	review, err := i.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// MayCEL is MayDelete for any verb, and for the host's admission to evaluate. An object that refuses only while this holds
// is harmless once farnode has lost that right, as when its plugin or the webhook is turned off.
func (i Installation) MayCEL(verb, resource, name string) string {
	authorizer := i.authorizerCEL()
	if authorizer == "" {
		return "true"
	}
	return fmt.Sprintf(`%s.group(%q).resource(%q).name(%q).check(%q).allowed()`, authorizer, admissionv1.GroupName, resource, name, verb)
}

// MayWatchCEL is the same for watching a kind in all namespaces.
func (i Installation) MayWatchCEL(kind schema.GroupVersionResource) string {
	authorizer := i.authorizerCEL()
	if authorizer == "" {
		return "true"
	}
	return fmt.Sprintf(`%s.group(%q).resource(%q).check("watch").allowed()`, authorizer, kind.Group, kind.Resource)
}

// PoliciesOf selects the admission policies that a node's farnode keeps, and their bindings.
func PoliciesOf(node string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: marks.PolicyLabel + "=" + node}
}

// RemovePolicies deletes what PoliciesOf selects.
func (h *Host) RemovePolicies(ctx context.Context, node string) error {
	client := h.Core.AdmissionregistrationV1()
	err := client.ValidatingAdmissionPolicyBindings().DeleteCollection(ctx, metav1.DeleteOptions{}, PoliciesOf(node))
	if err == nil {
		err = client.ValidatingAdmissionPolicies().DeleteCollection(ctx, metav1.DeleteOptions{}, PoliciesOf(node))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
