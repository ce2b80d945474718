package install

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// shadowsPolicy covers what a shadow cannot show: who sent a request that looks like kubectl's. It refuses a service account
// the deletion that would stop a running pod on the remote, unless that account could stop the pod by an exec anyway.
func shadowsPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	const (
		namesPolicy = "request.options.?propagationPolicy.orValue('Foreground') != 'Foreground' || has(request.options.orphanDependents)"
		canStop     = "'" + marks.ShadowFinalizer + "' in oldObject.metadata.?finalizers.orValue([]) && " +
			"oldObject.spec.schedulerName == '" + marks.ShadowScheduler + "' && !(oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed'])"
		mayExec = "authorizer.group('').resource('pods').subresource('exec')" +
			".namespace(request.namespace).name(oldObject.metadata.name).check('create').allowed()"
		// After a downgrade, farnode removes its own shadows with such a request.
		isItsNode = "authorizer.group('').resource('nodes').subresource('status')" +
			".name(oldObject.spec.?nodeName.orValue('')).check('patch').allowed()"
	)
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: []admissionv1.NamedRuleWithOperations{writes("", []admissionv1.OperationType{admissionv1.Delete}, "pods")},
			ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: marks.ShadowLabel, Operator: metav1.LabelSelectorOpExists},
			}},
		},
		MatchConditions: []admissionv1.MatchCondition{
			{Name: "service-account", Expression: "request.userInfo.username.startsWith('system:serviceaccount:')"},
			{Name: "as-kubectl-does", Expression: namesPolicy},
			{Name: "stops-a-pod", Expression: canStop},
		},
		// The host's own deletions must never depend on it.
		FailurePolicy: new(admissionv1.Ignore),
		Validations: []admissionv1.Validation{{
			// farnode passes on nothing from a namespace that is being deleted.
			Expression: "has(namespaceObject.metadata.deletionTimestamp) || " + mayExec + " || " + isItsNode,
			Reason:     new(metav1.StatusReasonForbidden),
			Message: "this would stop a pod of a job on a remote, which a service account may do only if it may also create pods/exec. " +
				"A deletion with --cascade=foreground removes the shadow alone",
		}},
	}
}

// IsShadowsPolicy reports whether a policy of farnode's is the one that keeps programs from stopping pods through their shadows.
func IsShadowsPolicy(policy admissionv1.ValidatingAdmissionPolicy) bool {
	return slices.Equal(policy.Spec.MatchConditions, shadowsPolicy().MatchConditions)
}
