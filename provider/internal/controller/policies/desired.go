package policies

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// policy is a ValidatingAdmissionPolicy and its binding, which share a name.
// Its specs spell out the server's defaults, so that they equal what is stored.
type policy struct {
	name    string
	spec    admissionv1.ValidatingAdmissionPolicySpec
	binding admissionv1.ValidatingAdmissionPolicyBindingSpec
}

// statusPolicy refuses every write to the status of the node's jobs but farnode's. It tells them apart by the field manager,
// as the controllers do, so that leave and the other nodes of a pool pass too. It is no defence against a user.
func (o Options) statusPolicy(d *kinds.Definition) policy {
	r := d.Resource
	p := o.refusal(marks.StatusPolicy(o.Installation.Node, r.String()), d, "oldObject", "write its status")
	p.spec.MatchConstraints.ResourceRules = []admissionv1.NamedRuleWithOperations{
		rule(admissionv1.Update, r.Group, r.Version, r.Plural+"/status"),
	}
	p.spec.MatchConditions = []admissionv1.MatchCondition{
		{Name: "not-farnode", Expression: "!" + isFarnode(`request.options.?fieldManager.orValue("")`)},
	}
	o.guardDeletion(&p, d)
	return p
}

// childrenPolicy refuses what an operator creates for the node's jobs. A child does not show what its job selects,
// so the jobs of its namespace are the policy's parameters, and the host evaluates it for each.
func (o Options) childrenPolicy(d *kinds.Definition) policy {
	p := o.refusal(marks.ChildrenPolicy(o.Installation.Node, d.Resource.String()), d, "params", "create anything for it")
	match := p.spec.MatchConstraints
	for _, child := range d.ChildResources() {
		match.ResourceRules = append(match.ResourceRules, rule(admissionv1.Create, child.Group, "*", child.Resource))
		// An operator may have made suspended Jobs while the job waited in a queue, as JobSet's does. It starts those by an update.
		if child == batchv1.Resource("jobs") {
			match.ResourceRules = append(match.ResourceRules, rule(admissionv1.Update, child.Group, "*", child.Resource))
		}
	}
	match.ObjectSelector = d.ChildSelector()
	match.ObjectSelector.MatchExpressions = append(match.ObjectSelector.MatchExpressions,
		metav1.LabelSelectorRequirement{Key: marks.ShadowLabel, Operator: metav1.LabelSelectorOpDoesNotExist})
	// An API server that has just started cannot read the jobs for up to 30 s, and an operator must not get past meanwhile.
	// Without a selector, though, failing closed would stop every pod of the host.
	if d.Children.Selector != "" {
		p.spec.FailurePolicy = new(admissionv1.Fail)
	}

	isChild := "object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.uid == params.metadata.uid)"
	if label := d.Children.NameLabel; label != "" {
		isChild += fmt.Sprintf(` || object.metadata.?labels[?%q].orValue("") == params.metadata.name`, label)
	}
	p.spec.MatchConditions = []admissionv1.MatchCondition{
		{Name: "child-of-the-job", Expression: isChild},
		{Name: "starts", Expression: `request.operation == "CREATE" || dyn(oldObject).spec.?suspend.orValue(false) && !dyn(object).spec.?suspend.orValue(false)`},
	}
	p.spec.ParamKind = &admissionv1.ParamKind{APIVersion: d.Resource.GVK().GroupVersion().String(), Kind: d.Resource.Kind}
	p.binding.ParamRef = &admissionv1.ParamRef{Selector: &metav1.LabelSelector{}, ParameterNotFoundAction: new(admissionv1.AllowAction)}
	return p
}

// refusal returns a policy, as yet without rules, that refuses a deed if the CEL variable named job is the node's.
// That is a job which the node has claimed, or would claim. One that the host's operator may have started stays with it,
// and so does one whose parts Kueue has admitted to different clusters.
func (o Options) refusal(name string, d *kinds.Definition, job, deed string) policy {
	node := o.Installation.Node
	isRecord := fmt.Sprintf("variables.record.contains(variables.job.metadata.uid + %q)", `","node":"`+node+`"`)
	const someManager = "variables.job.metadata.?managedFields.orValue([]).exists(f, "
	// A field manager repeats the claim, in case kubectl replace has erased the record.
	isClaim := fmt.Sprintf(`%sf.?manager.orValue("") == %q + variables.job.metadata.uid + %q)`, someManager, marks.ClaimManagerPrefix, "/"+node)
	hasOperator := "size(variables.job.?status.orValue({})) > 0 && " + someManager +
		`f.?subresource.orValue("") == "status" && !` + isFarnode(`f.?manager.orValue("")`) + ")"
	wanted := "false"
	if slices.Contains(o.Enabled, d) {
		// The child of a job that is split is split too, and stays with the operator as its parent does.
		wanted = fmt.Sprintf("(%s) && (!%s || variables.whole)",
			o.Policy.WantsCEL(d, "variables.job"), placement.HasParentCEL(d, o.Definitions, "variables.job"))
	}
	return policy{
		name: name,
		binding: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		},
		spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy: new(admissionv1.Ignore),
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{}, MatchPolicy: new(admissionv1.Equivalent),
			},
			Variables: []admissionv1.Variable{
				{Name: "job", Expression: "dyn(" + job + ")"},
				{Name: "record", Expression: fmt.Sprintf(`variables.job.metadata.?annotations[?%q].orValue("")`, marks.RecordAnnotation)},
				{Name: "claimed", Expression: isRecord + " || " + isClaim},
				{Name: "hasOperator", Expression: hasOperator},
				{Name: "neverStarted", Expression: d.NeverStartedCEL("variables.job")},
				{Name: "whole", Expression: o.Policy.WholeCEL(d, "variables.job")},
				{Name: "free", Expression: "variables.hasOperator ? variables.neverStarted && variables.whole : " + kinds.NoHostPodsCEL("variables.job")},
				{Name: "wanted", Expression: wanted},
				{Name: "installed", Expression: o.Installation.MayCEL("patch", policyResource, name)},
			},
			Validations: []admissionv1.Validation{{
				Expression: "!((variables.claimed || variables.free && variables.wanted) && variables.installed)",
				Reason:     new(metav1.StatusReasonForbidden),
				Message: fmt.Sprintf("this %s runs on remote %q, so the host's operator may not %s; that is as it should be, "+
					"and a job that is to run on the host must rule out the label %s", d.Resource.Kind, node, deed, marks.ClusterLabel),
			}},
		},
	}
}

// isFarnode is CEL about the name of a field manager.
func isFarnode(manager string) string {
	return fmt.Sprintf("(%[1]s == %[2]q || %[1]s.startsWith(%[3]q))", manager, marks.Manager, marks.MirrorManager(""))
}

func rule(operation admissionv1.OperationType, group, version, resource string) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{operation},
		Rule: admissionv1.Rule{
			APIGroups: []string{group}, APIVersions: []string{version}, Resources: []string{resource}, Scope: new(admissionv1.NamespacedScope),
		},
	}}
}
