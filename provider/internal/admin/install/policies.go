package install

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Policies returns the fence, the record, certificate, drain and shadows policies, and those that network.inbound and volumes.provision add,
// each followed by its binding. They are also the chart's and the kustomize base's: run make generate after a change.
func (p Plan) Policies() []Object {
	objects := slices.Concat(p.bound("fence", p.fence()), p.bound("record", p.recordPolicy()),
		p.certificatePolicies(), p.drainPolicies(), p.bound("shadows", shadowsPolicy()))
	if p.Config.Network.Inbound {
		objects = append(objects, p.InboundPolicies()...)
	}
	if p.Config.Volumes.Provision {
		objects = append(objects, p.VolumePolicies()...)
	}
	return objects
}

// InboundPolicies returns what network.inbound adds to Policies.
func (p Plan) InboundPolicies() []Object { return p.bound("endpoints", p.endpointsPolicy()) }

// bound returns a policy and its binding.
func (p Plan) bound(role string, spec admissionv1.ValidatingAdmissionPolicySpec) []Object {
	meta := p.meta("", Name(role+"-"+p.Config.NodeName))
	if p.SharesPolicies {
		meta = p.sharedMeta(role, spec)
	}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: spec}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	return []Object{objectOf(policy), objectOf(binding)}
}

// accountPrefix is a CEL string: how the user name of each farnode of the namespace starts. The rest is its node's name.
func (p Plan) accountPrefix() string {
	return fmt.Sprintf("'system:serviceaccount:%s:%s'", p.Namespace, Name(""))
}

func (p Plan) onlyFarnodes(name string) []admissionv1.MatchCondition {
	return []admissionv1.MatchCondition{{Name: name, Expression: "request.userInfo.username.startsWith(" + p.accountPrefix() + ")"}}
}

func (p Plan) nodeVariable() admissionv1.Variable {
	return admissionv1.Variable{Name: "node", Expression: "request.userInfo.username.substring(size(" + p.accountPrefix() + "))"}
}

func writes(group string, operations []admissionv1.OperationType, resources ...string) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: operations, Rule: admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources},
	}}
}

// endpointsPolicy keeps each farnode of the namespace to the EndpointSlices with its node's labels. It is not part of the fence,
// so that only a host which uses network.inbound has a policy on EndpointSlices, and nodes with and without that share a fence.
// An objectSelector cannot spare others the match condition, since farnode could then write any slice that lacks the labels.
func (p Plan) endpointsPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	anyWrite := []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete}
	isOwnOrAbsent := func(object string) admissionv1.Validation {
		label := func(key string) string { return object + ".metadata.?labels[?'" + key + "'].orValue('')" }
		return admissionv1.Validation{
			Expression: fmt.Sprintf("%s == null || %s == '%s' && %s == variables.node",
				object, label(discoveryv1.LabelManagedBy), marks.EndpointSliceManager, label(marks.InstallLabel)),
			Message: "farnode may write only the EndpointSlices of its own node",
		}
	}
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			writes(discoveryv1.GroupName, anyWrite, "endpointslices"),
		}},
		MatchConditions: p.onlyFarnodes("farnode-endpoints"),
		Variables:       []admissionv1.Variable{p.nodeVariable()},
		Validations:     []admissionv1.Validation{isOwnOrAbsent("object"), isOwnOrAbsent("oldObject")},
	}
}

// IsEndpointsPolicy reports whether a policy is the endpoints policy of this namespace's farnodes.
func (p Plan) IsEndpointsPolicy(policy admissionv1.ValidatingAdmissionPolicy) bool {
	return slices.Equal(policy.Spec.MatchConditions, p.endpointsPolicy().MatchConditions)
}

// recordPolicy keeps users from forging a record. They may still erase it, as kubectl replace does, and
// farnode then restores it. A record on a new object is void, since it names another UID.
func (p Plan) recordPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	update := []admissionv1.OperationType{admissionv1.Update}
	rules := []admissionv1.NamedRuleWithOperations{writes("", update, "pods", "pods/status")}
	var seen []string
	for _, d := range p.Definitions {
		if !slices.Contains(seen, d.Resource.String()) {
			seen = append(seen, d.Resource.String())
			rules = append(rules, writes(d.Resource.Group, update, d.Resource.Plural))
		}
	}
	const record = ".metadata.?annotations[?'" + marks.RecordAnnotation + "'].orValue('')"
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: rules},
		Variables: []admissionv1.Variable{
			{Name: "record", Expression: "object" + record},
			{Name: "node", Expression: `variables.record.find('"node":"[^"]*').replace('"node":"', '')`},
		},
		Validations: []admissionv1.Validation{{
			Expression: `!variables.record.contains(string(oldObject.metadata.uid)) && !variables.record.contains('\\')` +
				" || variables.record == oldObject" + record +
				" || authorizer.group('').resource('nodes').subresource('status').name(variables.node).check('patch').allowed()",
			Message: recordMessage,
		}},
	}
}

const recordMessage = "only farnode may write the annotation " + marks.RecordAnnotation + "; leave it as it is, or leave it out"

// UnguardedKinds returns the enabled ones, as in rayjobs.ray.io, whose records none of the policies protects.
func (p Plan) UnguardedKinds(policies []admissionv1.ValidatingAdmissionPolicy) (resources []string) {
	var rules []admissionv1.NamedRuleWithOperations
	for _, policy := range policies {
		if slices.ContainsFunc(policy.Spec.Validations, func(v admissionv1.Validation) bool { return v.Message == recordMessage }) {
			rules = append(rules, policy.Spec.MatchConstraints.ResourceRules...)
		}
	}
	for _, d := range p.Definitions {
		covers := func(r admissionv1.NamedRuleWithOperations) bool {
			return slices.Contains(r.APIGroups, d.Resource.Group) && slices.Contains(r.Resources, d.Resource.Plural)
		}
		if !slices.ContainsFunc(rules, covers) {
			resources = append(resources, d.Resource.String())
		}
	}
	return slices.Compact(resources)
}
