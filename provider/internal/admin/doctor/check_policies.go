package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// manyPolicies is where they begin to cost more than the write itself.
const manyPolicies = 10

// policyResources are for kubectl.
const policyResources = "validatingadmissionpolicybindings,validatingadmissionpolicies"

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
	onPods := slices.DeleteFunc(slices.Clone(policies), func(p admissionv1.ValidatingAdmissionPolicy) bool { return !isOnPodWrites(p) })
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
			"give the nodes one set: upgrade each with join, the chart or --dry-run=host, or add the kustomize component common-policies, "+
				"with common-policies/inbound and common-policies/volumes if a node uses those; "+
				"if your tool prunes nothing, then run kubectl delete "+policyResources+" --selector "+marks.InstallLabel+"=NAME for each")}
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
	return judgeReplacedPolicies(plan.ReplacedPolicies(policies))
}

// isOnPodWrites is true of a fence, and of a record policy that covers pods.
func isOnPodWrites(policy admissionv1.ValidatingAdmissionPolicy) bool {
	return slices.ContainsFunc(policy.Spec.MatchConstraints.ResourceRules, func(rule admissionv1.NamedRuleWithOperations) bool {
		return slices.Contains(rule.Resources, "pods/status")
	})
}

func judgeReplacedPolicies(names []string) []Finding {
	if len(names) == 0 {
		return nil
	}
	objects := policyResources + " " + strings.Join(names, " ")
	return []Finding{warn("admission policies of an earlier release are still in force beside this one's: "+install.FirstFew(names),
		"once every node is upgraded, run: kubectl patch "+objects+` -p '{"metadata":{"finalizers":null}}' && kubectl delete --ignore-not-found `+objects)}
}
