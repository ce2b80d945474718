package install

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
)

// drainPolicies returns the drain policy and its binding. An eviction has only the pod's name,
// so the binding gives the policy each shadow of that namespace in turn.
func (p Plan) drainPolicies() []Object {
	objects := p.bound("drain", drainPolicy())
	isShadow := map[string]any{"key": marks.ShadowLabel, "operator": string(metav1.LabelSelectorOpExists)}
	shadows := map[string]any{
		"selector": map[string]any{"matchExpressions": []any{isShadow}}, "parameterNotFoundAction": string(admissionv1.AllowAction),
	}
	utilruntime.Must(unstructured.SetNestedMap(objects[1].Object, shadows, "spec", "paramRef"))
	return objects
}

// drainPolicy refuses to evict the shadow of a pod that has not ended. That would stop nothing and the shadow would come back,
// so a drain would report an empty node while its jobs run on.
func drainPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	isEvicted := fmt.Sprintf("params.metadata.name == request.name && params.spec.schedulerName == '%s'", marks.ShadowScheduler)
	const isOver = "params.?status.?phase.orValue('') in ['Succeeded', 'Failed'] || !has(params.metadata.ownerReferences)"
	const job = "params.metadata.ownerReferences[0]"
	const remedy = "An eviction cannot stop or move it: wait for it to end, or suspend or delete it"
	return admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind: &admissionv1.ParamKind{APIVersion: "v1", Kind: "Pod"},
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			writes("", []admissionv1.OperationType{admissionv1.Create}, "pods/eviction"),
		}},
		// The host's own evictions must never depend on it.
		FailurePolicy: new(admissionv1.Ignore),
		Validations: []admissionv1.Validation{{
			Expression: "!(" + isEvicted + ") || " + isOver,
			Message:    "a job still runs on the remote. " + remedy,
			MessageExpression: job + ".kind + ' ' + request.namespace + '/' + " + job + ".name + ' still runs on the remote ' + " +
				"params.spec.nodeName + '. " + remedy + "'",
		}},
	}
}

// IsDrainPolicy reports whether a policy of farnode's is the one that makes a drain name the jobs that hold it.
func IsDrainPolicy(policy admissionv1.ValidatingAdmissionPolicy) bool {
	return slices.Equal(policy.Spec.Validations, drainPolicy().Validations)
}
