package doctor

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// operatorSigns are what shows whether an operator on the host can run the node's jobs, or does.
type operatorSigns struct {
	// served are the enabled kinds that the host has, as in rayjobs.ray.io.
	served []string
	// policies are the names of the node's admission policies that have a binding.
	policies  sets.Set[string]
	workloads []inventory.Workload
}

// checkHostOperators has nothing to say before farnode has run, since farnode makes the policies.
func checkHostOperators(ctx context.Context, d *Doctor) []Finding {
	if d.node == nil {
		return nil
	}
	work, err := inventory.New(d.Host).Of(ctx, &d.Config, d.Definitions)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	signs := operatorSigns{workloads: work.Workloads}
	if signs.policies, err = boundPolicies(ctx, d.Host, d.Owner.Node); err != nil {
		return []Finding{notChecked(err)}
	}
	for _, kind := range crds.Kinds(d.Definitions) {
		versions, err := kind.ServedBy(ctx, &d.Host.Clients)
		if err != nil {
			return []Finding{notChecked(err)}
		}
		if kind.Among(versions) != nil {
			signs.served = append(signs.served, kind.Name())
		}
	}
	return judgeHostOperators(d.Owner.Node, signs)
}

func boundPolicies(ctx context.Context, host *cluster.Host, node string) (sets.Set[string], error) {
	client := host.Core.AdmissionregistrationV1()
	policies, err := client.ValidatingAdmissionPolicies().List(ctx, cluster.PoliciesOf(node))
	if err != nil {
		return nil, err
	}
	bindings, err := client.ValidatingAdmissionPolicyBindings().List(ctx, cluster.PoliciesOf(node))
	if err != nil {
		return nil, err
	}
	exist, bound := sets.New[string](), sets.New[string]()
	for _, policy := range policies.Items {
		exist.Insert(policy.Name)
	}
	for _, binding := range bindings.Items {
		bound.Insert(binding.Spec.PolicyName)
	}
	return exist.Intersection(bound), nil
}

func judgeHostOperators(node string, signs operatorSigns) (findings []Finding) {
	var exposed []string
	for _, kind := range signs.served {
		if !signs.policies.HasAll(marks.StatusPolicy(node, kind), marks.ChildrenPolicy(node, kind)) {
			exposed = append(exposed, kind)
		}
	}
	if len(exposed) > 0 {
		findings = append(findings, fail(
			"no admission policy keeps an operator on the host from running forwarded jobs a second time, for "+install.FirstFew(exposed),
			"farnode makes the policies while it runs; give it the host rights that it lacks, or see its log"))
	}
	for _, w := range signs.workloads {
		ended := w.State == translate.StateSucceeded || w.State == translate.StateFailed
		if w.Resource == nil || ended {
			continue
		}
		if operator := translate.OperatorOf(w.Resource); operator != "" {
			return append(findings, fail(fmt.Sprintf("the host's own operator (%s) acts on %s, which is for this node", operator, w),
				"it began before the admission policies held for this job; let the job end, or create it again"))
		}
	}
	if len(findings) == 0 && len(signs.served) > 0 {
		return []Finding{ok("admission policies keep them from the node's %s", strings.Join(signs.served, ", "))}
	}
	return findings
}
