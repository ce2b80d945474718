package install

import (
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const recordMessage = "only farnode may write the annotation " + marks.RecordAnnotation + "; leave it as it is, or leave it out"

var builtinResources = sync.OnceValue(func() []schema.GroupResource {
	builtin, err := kinds.Builtin()
	utilruntime.Must(err) // They are compiled in.
	return resourcesOf(builtin)
})

// resourcesOf has each kind once for all its versions.
func resourcesOf(definitions []*kinds.Definition) (resources []schema.GroupResource) {
	for _, d := range definitions {
		if resource := d.Resource.GVR().GroupResource(); !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	return resources
}

// builtinRecordPolicy covers pods and every built-in kind, on or off, so that nodes with different plugins have the same one.
func builtinRecordPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	rules := []admissionv1.NamedRuleWithOperations{updates("", "pods", "pods/status")}
	for _, resource := range builtinResources() {
		rules = append(rules, updates(resource.Group, resource.Resource))
	}
	return recordPolicy(rules...)
}

// KindPolicies returns what kinds that are not built in add to Policies: a record policy for each.
func (p Plan) KindPolicies() (objects []Object) {
	for _, resource := range resourcesOf(p.Definitions) {
		if !slices.Contains(builtinResources(), resource) {
			// The digest leaves the kind out, so that it is a constant in the chart.
			meta := p.policyMeta("record-"+resource.String(), recordPolicy())
			objects = append(objects, withBinding(meta, recordPolicy(updates(resource.Group, resource.Resource)))...)
		}
	}
	return objects
}

func updates(group string, resources ...string) admissionv1.NamedRuleWithOperations {
	return writes(group, []admissionv1.OperationType{admissionv1.Update}, resources...)
}

// recordPolicy keeps users from forging a record. They may still erase it, as kubectl replace does, and
// farnode then restores it. A record on a new object is void, since it names another UID.
//
// The whole test is a match condition. The host converts the old and the new object once for those,
// and three more times for a request that matches.
func recordPolicy(rules ...admissionv1.NamedRuleWithOperations) admissionv1.ValidatingAdmissionPolicySpec {
	const (
		record    = ".metadata.?annotations[?'" + marks.RecordAnnotation + "'].orValue('')"
		isChanged = "record != oldObject" + record
		counts    = `(record.contains(string(oldObject.metadata.uid)) || record.contains('\\'))`
		node      = `record.find('"node":"[^"]*').replace('"node":"', '')`
		isItsNode = "authorizer.group('').resource('nodes').subresource('status').name(" + node + ").check('patch').allowed()"
		isForged  = "[object" + record + "].exists(record, " + isChanged + " && " + counts + " && !" + isItsNode + ")"
	)
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: rules},
		MatchConditions:  []admissionv1.MatchCondition{{Name: "forges-a-record", Expression: isForged}},
		Validations:      []admissionv1.Validation{{Expression: "false", Message: recordMessage}},
	}
}

// UnguardedKinds returns the enabled ones, as in rayjobs.ray.io, whose records none of the policies protects.
func (p Plan) UnguardedKinds(policies []admissionv1.ValidatingAdmissionPolicy) (resources []string) {
	var rules []admissionv1.NamedRuleWithOperations
	for _, policy := range policies {
		if slices.ContainsFunc(policy.Spec.Validations, func(v admissionv1.Validation) bool { return v.Message == recordMessage }) {
			rules = append(rules, policy.Spec.MatchConstraints.ResourceRules...)
		}
	}
	for _, resource := range resourcesOf(p.Definitions) {
		covers := func(r admissionv1.NamedRuleWithOperations) bool {
			return slices.Contains(r.APIGroups, resource.Group) && slices.Contains(r.Resources, resource.Resource)
		}
		if !slices.ContainsFunc(rules, covers) {
			resources = append(resources, resource.String())
		}
	}
	return resources
}
