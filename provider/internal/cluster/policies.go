package cluster

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// LeftoverPolicies names the policies of PoliciesOf that are for none of these kinds. farnode may no longer delete those itself.
func (h *Host) LeftoverPolicies(ctx context.Context, node string, followed []*kinds.Definition) (names []string, err error) {
	list, err := h.Metadata.Resource(admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")).List(ctx, PoliciesOf(node))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing admission policies: %w", err)
	}
	for _, policy := range list.Items {
		needsIt := func(d *kinds.Definition) bool {
			return policy.Name == marks.StatusPolicy(node, d.Resource.String()) || policy.Name == marks.ChildrenPolicy(node, d.Resource.String())
		}
		if !slices.ContainsFunc(followed, needsIt) {
			names = append(names, policy.Name)
		}
	}
	return names, nil
}

// RemovePolicy deletes an admission policy, after the binding of the same name.
func (h *Host) RemovePolicy(ctx context.Context, name string) error {
	client := h.Core.AdmissionregistrationV1()
	err := client.ValidatingAdmissionPolicyBindings().Delete(ctx, name, metav1.DeleteOptions{})
	if err == nil || apierrors.IsNotFound(err) {
		err = client.ValidatingAdmissionPolicies().Delete(ctx, name, metav1.DeleteOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the admission policy %s on the host: %w", name, err)
	}
	return nil
}
