package policies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// stored is what the host has of the node's policies, by name.
type stored struct {
	policies map[string]admissionv1.ValidatingAdmissionPolicy
	bindings map[string]admissionv1.ValidatingAdmissionPolicyBinding
}

// reconcile goes on past a kind that fails, and reports whether it wrote any policy.
func (c *Controller) reconcile(ctx context.Context) (changed bool, err error) {
	have, err := c.read(ctx)
	if err != nil {
		return false, fmt.Errorf("listing admission policies on the host: %w", err)
	}
	owners, err := c.Installation.Owners(ctx)
	if err != nil {
		return false, err
	}
	var errs []error
	// Of several versions of a kind, the first that the host serves is the one in use.
	kept := sets.New[string]()
	for _, d := range c.Definitions {
		status, children := c.statusPolicy(d), c.childrenPolicy(d)
		if kept.Has(status.name) {
			continue
		}
		_, hasPolicy := have.policies[status.name]
		served, err := c.serves(ctx, d, hasPolicy)
		if served || err != nil {
			kept.Insert(status.name, children.name)
			errs = append(errs, err)
		}
		if !served {
			continue
		}
		for _, p := range []policy{children, status} {
			if !have.holds(p, owners) {
				err := c.apply(ctx, p, owners)
				changed, errs = changed || err == nil, append(errs, err)
			}
		}
	}
	for name := range sets.KeySet(have.policies).Union(sets.KeySet(have.bindings)).Difference(kept) {
		errs = append(errs, c.remove(ctx, name))
	}
	return changed, errors.Join(errs...)
}

func (c *Controller) read(ctx context.Context) (stored, error) {
	client, ours := c.Host.Core.AdmissionregistrationV1(), cluster.PoliciesOf(c.Installation.Node)
	policies, err := client.ValidatingAdmissionPolicies().List(ctx, ours)
	if err != nil {
		return stored{}, err
	}
	bindings, err := client.ValidatingAdmissionPolicyBindings().List(ctx, ours)
	if err != nil {
		return stored{}, err
	}
	have := stored{map[string]admissionv1.ValidatingAdmissionPolicy{}, map[string]admissionv1.ValidatingAdmissionPolicyBinding{}}
	for _, p := range policies.Items {
		have.policies[p.Name] = p
	}
	for _, b := range bindings.Items {
		have.bindings[b.Name] = b
	}
	return have, nil
}

func (s stored) holds(p policy, owners []metav1.OwnerReference) bool {
	same := equality.Semantic.DeepEqual
	stored, binding := s.policies[p.name], s.bindings[p.name]
	owned := same(stored.OwnerReferences, owners) && same(binding.OwnerReferences, owners)
	return owned && same(stored.Spec, p.spec) && same(binding.Spec, p.binding)
}

// serves reports whether the host has a kind. A policy about one that it lacks would be in error, and could refuse too much.
func (c *Controller) serves(ctx context.Context, d *kinds.Definition, hasPolicy bool) (bool, error) {
	_, err := c.Host.Metadata.Resource(d.Resource.GVR()).List(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case err == nil:
		return true, nil
	case apierrors.IsForbidden(err) && !hasPolicy:
		// The role predates the kind, so the node takes no such job. Its cache calls Resync when the rule comes.
		return false, nil
	case !apierrors.IsNotFound(err):
		return false, fmt.Errorf("listing %s on the host: %w", d.Resource, err)
	case !hasPolicy:
		return false, nil
	}
	// A server that is starting also answers 404, and that must not cost a kind its policies.
	return c.Host.Defines(ctx, d.Resource.GVR())
}

func (c *Controller) apply(ctx context.Context, p policy, owners []metav1.OwnerReference) error {
	meta := metav1.ObjectMeta{Name: p.name, Labels: map[string]string{marks.PolicyLabel: c.Installation.Node}, OwnerReferences: owners}
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: name}
	}
	// Kubernetes' own types always encode.
	policy, _ := json.Marshal(admissionv1.ValidatingAdmissionPolicy{
		TypeMeta: kind("ValidatingAdmissionPolicy"), ObjectMeta: meta, Spec: p.spec,
	})
	binding, _ := json.Marshal(admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta: kind("ValidatingAdmissionPolicyBinding"), ObjectMeta: meta, Spec: p.binding,
	})
	client, options := c.Host.Core.AdmissionregistrationV1(), metav1.PatchOptions{FieldManager: marks.Manager, Force: new(true)}
	_, err := client.ValidatingAdmissionPolicies().Patch(ctx, p.name, types.ApplyPatchType, policy, options)
	if err == nil {
		_, err = client.ValidatingAdmissionPolicyBindings().Patch(ctx, p.name, types.ApplyPatchType, binding, options)
	}
	if err != nil {
		return fmt.Errorf("applying the admission policy %s on the host: %w", p.name, err)
	}
	return nil
}

// remove leaves a policy that farnode may no longer delete, as its plugin's rules have gone. join deletes that one, and doctor names it.
func (c *Controller) remove(ctx context.Context, name string) error {
	if may, err := c.Installation.MayDelete(ctx, policyResource, name); !may {
		return err
	}
	return c.Host.RemovePolicy(ctx, name)
}
