package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// The chart and rendered manifests give every node the same, common policies. No tool that applies those can tell
// when it takes away the last node, so none may delete them: leave does. Nor can a farnode be their owner,
// since it would need the right to change its own fence.

// commonMeta names a policy after the namespace that it binds, if any, and after the rest of what it says.
// The digest leaves the namespace out, so that it is a constant in the chart.
func (p Plan) commonMeta(role string, spec admissionv1.ValidatingAdmissionPolicySpec) metav1.ObjectMeta {
	text, err := json.Marshal(spec)
	utilruntime.Must(err)
	anywhere, namespace := strings.ReplaceAll(string(text), p.accountPrefix(), ""), ""
	if anywhere != string(text) {
		role, namespace = role+"-"+p.Namespace, p.Namespace
	}
	return metav1.ObjectMeta{
		Name:   Name("common-" + role + "-" + marks.Digest(10, anywhere)),
		Labels: map[string]string{AppLabel: marks.Manager, marks.CommonLabel: namespace},
		Annotations: map[string]string{
			"helm.sh/resource-policy":            "keep",
			"argocd.argoproj.io/sync-options":    "Prune=false,Delete=false",
			"argocd.argoproj.io/compare-options": "IgnoreExtraneous",
			"kustomize.toolkit.fluxcd.io/prune":  "disabled",
			"kustomize.toolkit.fluxcd.io/ssa":    "IfNotPresent",
		},
		// kubectl delete and Helm's --cleanup-on-fail heed no annotation. A policy is in force until it has really gone.
		Finalizers: []string{marks.CommonFinalizer},
	}
}

// Stem is the name of a common or shared policy without its digest. It is the same in every release.
func Stem(name string) string { return name[:strings.LastIndex(name, "-")+1] }

// ReplacedPolicies names the common policies that one of this release's has taken the place of.
func (p Plan) ReplacedPolicies(policies []admissionv1.ValidatingAdmissionPolicy) (names []string) {
	p.Sharing = CommonPolicies
	wanted := p.Policies()
	current := slices.DeleteFunc(slices.Clone(policies), func(policy admissionv1.ValidatingAdmissionPolicy) bool {
		return !slices.ContainsFunc(wanted, func(o Object) bool { return o.GetName() == policy.Name })
	})
	for _, old := range policies {
		// One that came later is a newer release's.
		replaces := func(next admissionv1.ValidatingAdmissionPolicy) bool {
			return Stem(next.Name) == Stem(old.Name) && old.CreationTimestamp.Before(&next.CreationTimestamp)
		}
		if slices.ContainsFunc(current, replaces) {
			names = append(names, old.Name)
		}
	}
	return names
}

// UnusedCommon returns the common policies, after their bindings, that no farnode with any rights is left for.
func UnusedCommon(ctx context.Context, host *cluster.Host) (unused []Object, err error) {
	grants, err := host.Core.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("looking for other nodes on the host: %w", err)
	}
	for _, kind := range []runtime.Object{&admissionv1.ValidatingAdmissionPolicyBinding{}, &admissionv1.ValidatingAdmissionPolicy{}} {
		common, err := listOnHost(ctx, host, kind, "", marks.CommonLabel)
		if err != nil {
			return nil, err
		}
		isUsed := func(o Object) bool { return grantsToFarnode(grants.Items, o.GetLabels()[marks.CommonLabel]) }
		unused = append(unused, slices.DeleteFunc(common, isUsed)...)
	}
	return unused, nil
}

// RemoveUnusedCommon deletes what UnusedCommon returns. Call it once a node's roles have gone, so that of two leaves at once the later does it.
func RemoveUnusedCommon(ctx context.Context, host *cluster.Host) error {
	const release = `{"metadata":{"$deleteFromPrimitiveList/finalizers":["` + marks.CommonFinalizer + `"]}}`
	unused, err := UnusedCommon(ctx, host)
	if err != nil {
		return err
	}
	for _, o := range unused {
		if err := o.Delete(ctx, host.Dynamic); err != nil {
			return err
		}
		_, err := o.In(host.Dynamic).Patch(ctx, o.GetName(), types.StrategicMergePatchType, []byte(release), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("lifting the finalizer of %s: %w", o, err)
		}
	}
	return nil
}

// grantsToFarnode reports whether a farnode of the namespace has rights, or with no namespace, any farnode.
// It knows one by its account's name, as the fence does, and so also finds a node that relies on policies that it did not bring.
func grantsToFarnode(grants []rbacv1.ClusterRoleBinding, namespace string) bool {
	isFarnode := func(s rbacv1.Subject) bool {
		isThere := namespace == "" || s.Namespace == namespace
		return isThere && s.Kind == rbacv1.ServiceAccountKind && strings.HasPrefix(s.Name, Name(""))
	}
	return slices.ContainsFunc(grants, func(grant rbacv1.ClusterRoleBinding) bool { return slices.ContainsFunc(grant.Subjects, isFarnode) })
}
