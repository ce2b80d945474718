package doctor

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// manyPolicies is where they begin to cost more than the write itself.
const manyPolicies = 10

func checkPolicies(ctx context.Context, d *Doctor) []Finding {
	if !d.sawPods || !d.AdmissionPolicies {
		return nil
	}
	policies, err := d.policies(ctx)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	return judgePolicies(d.Plan, policies, d.installer())
}

// policies returns those of every node, since those of any node of the namespace cover this one too.
func (d *Doctor) policies(ctx context.Context) ([]admissionv1.ValidatingAdmissionPolicy, error) {
	ours := metav1.ListOptions{LabelSelector: install.AppLabel + "=" + marks.Manager}
	list, err := d.Host.Core.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(ctx, ours)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return list.Items, nil
}

func judgePolicies(plan install.Plan, policies []admissionv1.ValidatingAdmissionPolicy, by installer) []Finding {
	onPods := slices.DeleteFunc(slices.Clone(policies), plan.IsEndpointsPolicy)
	onPods = slices.DeleteFunc(onPods, plan.IsCertificatePolicy)
	onPods = slices.DeleteFunc(onPods, plan.IsVolumesPolicy)
	onPods = slices.DeleteFunc(onPods, install.IsDrainPolicy)
	onPods = slices.DeleteFunc(onPods, install.IsShadowsPolicy)
	switch {
	case !slices.ContainsFunc(policies, plan.IsFence):
		return []Finding{warn(
			"the admission policies that keep farnode to its node, and users from forging its records, are missing",
			"apply them: "+by.again(""))}
	case plan.Config.Network.Inbound && !slices.ContainsFunc(policies, plan.IsEndpointsPolicy):
		return []Finding{warn("the admission policy that keeps farnode to its own EndpointSlices is missing", "apply it: "+by.again(""))}
	case plan.Config.Volumes.Provision && !slices.ContainsFunc(policies, plan.IsVolumesPolicy):
		return []Finding{warn("the admission policy that keeps farnode to its own volumes and claims is missing", "apply it: "+by.again(""))}
	case len(onPods) > manyPolicies:
		return []Finding{warn(
			fmt.Sprintf("the host evaluates %d admission policies of farnode's on every write to a pod, which slows them all", len(onPods)),
			"keep those of one node, and set admissionPolicies=false for the others that Helm installs, "+
				"or --admission-policies=false with --dry-run=host")}
	case !slices.ContainsFunc(policies, plan.IsCertificatePolicy):
		return []Finding{warn("the admission policy that keeps farnode from getting a certificate for another node is missing",
			"apply it: "+by.again(""))}
	case !slices.ContainsFunc(policies, install.IsDrainPolicy):
		return []Finding{warn("the admission policy that makes kubectl drain name the jobs which still run is missing",
			"apply it: "+by.again(""))}
	case !slices.ContainsFunc(policies, install.IsShadowsPolicy):
		return []Finding{warn("the admission policy that keeps the host's programs from stopping a job's pods through their shadows is missing",
			"apply it: "+by.again(""))}
	}
	if unguarded := plan.UnguardedKinds(policies); len(unguarded) > 0 {
		return []Finding{warn("the admission policy that keeps users from forging farnode's records does not know "+install.FirstFew(unguarded),
			"apply it again: "+by.again(""))}
	}
	return nil
}
