package install

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Sharing says how nodes come by their admission policies. Each policy binds all the farnodes of a namespace or more,
// and the host evaluates every copy of it, so one set serves best.
type Sharing int

const (
	// CommonPolicies belong to no node. They are for Helm and rendered manifests.
	CommonPolicies Sharing = iota
	// SharedPolicies have a label for each node that uses them, and go with the last. They are join's.
	SharedPolicies
	// OwnPolicies are named after the node. They are the kustomize base's.
	OwnPolicies
)

// Policies returns the admission policies that the plan calls for, each followed by its binding.
// They are also the chart's and the kustomize base's: run make generate after a change.
func (p Plan) Policies() []Object {
	objects := append(p.BasePolicies(), p.KindPolicies()...)
	if p.Config.Network.Inbound {
		objects = append(objects, p.InboundPolicies()...)
	}
	if p.Config.Volumes.Provision {
		objects = append(objects, p.VolumePolicies()...)
	}
	return objects
}

// BasePolicies returns those of Policies that every config needs.
func (p Plan) BasePolicies() []Object {
	return slices.Concat(p.bound("fence", p.fence()), p.bound("record", builtinRecordPolicy()),
		p.certificatePolicies(), p.drainPolicies(), p.bound("shadows", shadowsPolicy()))
}

// InboundPolicies returns what network.inbound adds to Policies.
func (p Plan) InboundPolicies() []Object { return p.bound("endpoints", p.endpointsPolicy()) }

// bound returns a policy and its binding.
func (p Plan) bound(role string, spec admissionv1.ValidatingAdmissionPolicySpec) []Object {
	return withBinding(p.policyMeta(role, spec), spec)
}

func (p Plan) policyMeta(role string, spec admissionv1.ValidatingAdmissionPolicySpec) metav1.ObjectMeta {
	switch p.Sharing {
	case SharedPolicies:
		return p.sharedMeta(role, spec)
	case OwnPolicies:
		return p.meta("", Name(role+"-"+p.Config.NodeName))
	default:
		return p.commonMeta(role, spec)
	}
}

func withBinding(meta metav1.ObjectMeta, spec admissionv1.ValidatingAdmissionPolicySpec) []Object {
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
