package install

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// fence narrows what RBAC cannot: it keeps each farnode of the namespace to the node that its account is named after.
// No message may have the words of marks.OldFenceMessage or OldFenceCreateMessage, by which a farnode knows an older fence.
func (p Plan) fence() admissionv1.ValidatingAdmissionPolicySpec {
	create, update := []admissionv1.OperationType{admissionv1.Create}, []admissionv1.OperationType{admissionv1.Update}
	anyWrite := []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete}
	only := func(when, holds, message string) admissionv1.Validation {
		return admissionv1.Validation{Expression: "!(" + when + ") || " + holds, Message: "farnode may " + message}
	}
	const updatesOthers = "variables.kind == 'Pod' && request.operation == 'UPDATE' && !variables.isOwn"
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			writes("", anyWrite, "pods", "pods/binding", "pods/status"),
			writes("", create, "nodes"),
			writes("coordination.k8s.io", create, "leases"),
			writes("certificates.k8s.io", update, "certificatesigningrequests/approval"),
			writes(admissionv1.GroupName, create, "mutatingwebhookconfigurations"),
		}},
		MatchConditions: append(p.onlyFarnodes("farnode"), p.beyondOwnPods()),
		// The host evaluates a variable only when it is needed, so a new shadow pays for few after isOwn.
		Variables: slices.Concat([]admissionv1.Variable{p.nodeVariable(), {Name: "kind", Expression: "request.kind.kind"}}, podVariables(), changeVariables()),
		Validations: []admissionv1.Validation{
			only("variables.kind == 'Pod' && request.operation != 'CREATE'",
				"variables.isOwn || variables.isCharge || variables.hasOwnClaim || request.operation == 'UPDATE' && variables.isOpen",
				"change only pods that are on its own node, that it has claimed, or that it could claim"),
			only(updatesOthers, "variables.isCharge || variables.keepsMetadata && variables.keepsAnnotations && variables.keepsSpec",
				"change only the record, the status and the outage grace of a pod that is not on its own node"),
			only("variables.kind == 'Pod' && request.operation == 'CREATE' && !request.dryRun", "variables.isOwn || variables.isCharge",
				"create only quota pods and pods of its own node"),
			only("variables.kind == 'Pod' && request.operation == 'CREATE' && !request.dryRun && variables.isOwn", namesUsableAccount,
				"give a shadow only the default service account, or one that network.hostAPI lists"),
			// A binding does not show its pod, but the API server refuses one for a pod that has a gate.
			only("variables.kind == 'Pod' && request.operation != 'DELETE' && variables.isCharge",
				"has(object.spec.schedulingGates) || request.operation == 'UPDATE' && !has(oldObject.spec.schedulingGates)",
				"not leave a quota pod without a scheduling gate"),
			only("variables.kind == 'Binding'", "object.target.name == variables.node", "bind pods only to its own node"),
			only("variables.kind in ['Node', 'Lease', 'MutatingWebhookConfiguration']",
				"object.metadata.name in [variables.node, '"+Name("")+"' + variables.node]"+
					" && (variables.kind != 'Node' || object.metadata.name == variables.node)",
				"create only its own node, leases and webhook"),
			only("variables.kind == 'CertificateSigningRequest'", "oldObject.spec.username == request.userInfo.username",
				"approve only its own requests"),
			only("variables.kind == 'CertificateSigningRequest'", "size("+callersPods+") > 0", "approve only with the token of one of its pods"),
		},
	}
}

// beyondOwnPods spares the usual writes the validations, which they would all pass: binding a pod to the node, and changing
// or deleting one that is on it. The host converts both pods once for the match conditions, and three more times if they hold.
func (p Plan) beyondOwnPods() admissionv1.MatchCondition {
	const node = "request.kind.kind == 'Binding' ? object.target.name : " +
		"request.kind.kind == 'Pod' && request.operation != 'CREATE' ? oldObject.spec.?nodeName.orValue('') : ''"
	return admissionv1.MatchCondition{
		Name: "beyond-its-own-pods", Expression: "request.userInfo.username != " + p.accountPrefix() + " + string(" + node + ")",
	}
}

// namesUsableAccount asks RBAC which accounts are listed, so that nodes with different lists share one fence.
const namesUsableAccount = "object.spec.?serviceAccountName.orValue('') in ['', 'default'] || " +
	"authorizer.group('').resource('serviceaccounts').subresource('token')" +
	".namespace(request.namespace).name(object.spec.serviceAccountName).check('create').allowed()"

// podVariables say whose a pod is. They read it as it was before the write, so that no write can make its own permission.
func podVariables() []admissionv1.Variable {
	const (
		spec     = "variables.pod.spec"
		hasNone  = spec + ".?nodeName.orValue('') == ''"
		isShadow = spec + ".schedulerName == '" + marks.ShadowScheduler + "'"
		record   = "variables.pod.metadata.?annotations[?'" + marks.RecordAnnotation + "'].orValue('')"
		// claim is how marks.Record starts if it names a node. One that came with another pod's YAML has another UID.
		claim = `'{"uid":"' + string(variables.pod.metadata.uid) + '","node":"'`
	)
	return []admissionv1.Variable{
		{Name: "pod", Expression: "request.operation == 'CREATE' ? object : oldObject"},
		// No scheduler takes a shadow that has yet to be bound.
		{Name: "isOwn", Expression: fmt.Sprintf("%s.?nodeName.orValue('') == variables.node || %s && %s && "+
			"variables.pod.metadata.?labels[?'%s'].orValue('') == variables.node", spec, hasNone, isShadow, marks.ShadowLabel)},
		{Name: "isCharge", Expression: fmt.Sprintf("%s && %s.schedulerName == '%s'", hasNone, spec, marks.QuotaScheduler)},
		{Name: "hasOwnClaim", Expression: fmt.Sprintf(`%s.startsWith(%s + variables.node + '"')`, record, claim)},
		{Name: "isOpen", Expression: fmt.Sprintf("%s && !(%s) && !%s.startsWith(%s) && (%s)",
			hasNone, isShadow, record, claim, selectsOnlyVirtualNodes(spec))},
	}
}

// selectsOnlyVirtualNodes is translate.SelectsOnlyVirtualNodes as CEL.
func selectsOnlyVirtualNodes(spec string) string {
	const format = "%[1]s.?nodeSelector.orValue({}).exists(key, key.startsWith('%[2]s')) || " +
		"[%[1]s.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])].all(terms, " +
		"size(terms) > 0 && terms.all(t, t.?matchExpressions.orValue([]).exists(r, r.key.startsWith('%[2]s') && r.operator in ['In', 'Exists'])))"
	return fmt.Sprintf(format, spec, marks.Prefix)
}

// changeVariables say that an update changes no more than a claim needs.
func changeVariables() []admissionv1.Variable {
	const (
		// The API server counts the generation up when a toleration changes.
		freeMetadata   = "key in ['annotations', 'managedFields', 'generation', 'resourceVersion']"
		freeAnnotation = "key == '" + marks.RecordAnnotation + "' || " +
			"key == '" + marks.PodIPAnnotation + "' && request.?subResource.orValue('') == 'status'"
		// raises says that the toleration t is o with more seconds.
		raises = "o.?key.orValue('') == '" + corev1.TaintNodeUnreachable + "' && " +
			"['key', 'operator', 'value', 'effect'].all(key, dyn(t)[?key] == dyn(o)[?key]) && " +
			"has(o.tolerationSeconds) && has(t.tolerationSeconds) && t.tolerationSeconds > o.tolerationSeconds"
		before, after = "oldObject.spec.?tolerations.orValue([])", "object.spec.?tolerations.orValue([])"
	)
	onlyRaises := fmt.Sprintf("size(%[1]s) == size(%[2]s) && %[1]s.all(o, o in %[2]s || %[2]s.exists(t, %[3]s)) && "+
		"%[2]s.all(t, t in %[1]s || %[1]s.exists(o, %[3]s))", before, after, raises)
	return []admissionv1.Variable{
		{Name: "keepsMetadata", Expression: sameExcept("metadata", freeMetadata)},
		{Name: "keepsAnnotations", Expression: sameExcept("metadata.?annotations.orValue({})", freeAnnotation)},
		{Name: "keepsSpec", Expression: "object.spec == oldObject.spec || " + sameExcept("spec", "key == 'tolerations'") + " && " + onlyRaises},
	}
}

// sameExcept is CEL for an update that keeps each entry of a map or a struct, other than those whose key is free.
// It names no field that must stay, so it also holds those that a later Kubernetes adds.
func sameExcept(path, isFree string) string {
	const format = "[dyn(oldObject.%[1]s)].all(was, [dyn(object.%[1]s)].all(now, " +
		"was.all(key, %[2]s || key in now && now[key] == was[key]) && now.all(key, key in was || %[2]s)))"
	return fmt.Sprintf(format, path, isFree)
}

// IsFence reports whether a policy is the fence of this namespace's farnodes, of this release or another.
func (p Plan) IsFence(policy admissionv1.ValidatingAdmissionPolicy) bool {
	return slices.Contains(policy.Spec.MatchConditions, p.onlyFarnodes("farnode")[0])
}

// IsOldFence reports whether a policy is a fence that keeps this namespace's farnodes from claiming a pod that has no node,
// and from making a quota pod.
func (p Plan) IsOldFence(policy admissionv1.ValidatingAdmissionPolicy) bool {
	isOld := func(v admissionv1.Validation) bool { return v.Message == marks.OldFenceMessage }
	return p.IsFence(policy) && slices.ContainsFunc(policy.Spec.Validations, isOld)
}
