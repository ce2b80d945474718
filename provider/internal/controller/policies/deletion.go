package policies

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// These are CEL about a request.
const (
	writesStatus = `request.?subResource.orValue("") == "status"`
	orphans      = `request.operation == "DELETE" && ` +
		`(request.options.?propagationPolicy.orValue("") == "Orphan" || request.options.?orphanDependents.orValue(false) == true)`
	// isCollector has the garbage collector's names, with and without an account for each controller. Anybody else may end the wait.
	isCollector    = `request.userInfo.username in ["system:serviceaccount:kube-system:generic-garbage-collector", "system:kube-controller-manager"]`
	endsForeground = `request.operation == "UPDATE" && has(dyn(oldObject).metadata.deletionTimestamp) && ` + isCollector + ` && ` +
		`"` + metav1.FinalizerDeleteDependents + `" in dyn(oldObject).metadata.?finalizers.orValue([]) && ` +
		`!("` + metav1.FinalizerDeleteDependents + `" in dyn(object).metadata.?finalizers.orValue([]))`
	// mayRun is marks.Record.MayRun, for a job of this node.
	mayRun = `variables.claimed && (variables.record.contains('"copy":{') || variables.record.contains('"intent":true')) && variables.installed`
)

// guardDeletion adds to a kind's status policy what a deletion needs, since a job's pods are no dependents of it on the host.
// A policy of its own would need a rule that older roles lack.
func (o Options) guardDeletion(p *policy, d *kinds.Definition) {
	r, node := d.Resource, o.Installation.Node
	p.spec.MatchConstraints.ResourceRules = append(p.spec.MatchConstraints.ResourceRules,
		rule(admissionv1.Update, r.Group, r.Version, r.Plural), rule(admissionv1.Delete, r.Group, r.Version, r.Plural))
	notFarnode, status := &p.spec.MatchConditions[0], &p.spec.Validations[0]
	notFarnode.Expression = fmt.Sprintf("%s ? %s : (%s || %s)", writesStatus, notFarnode.Expression, orphans, endsForeground)
	status.Expression = fmt.Sprintf("!(%s) || %s", writesStatus, status.Expression)

	refuse := func(request, message string) {
		p.spec.Validations = append(p.spec.Validations, admissionv1.Validation{
			Expression: fmt.Sprintf("!(%s && %s)", request, mayRun), Reason: new(metav1.StatusReasonForbidden), Message: message,
		})
	}
	refuse(orphans, fmt.Sprintf("the pods of this %s are on remote %q, where nothing stays without its job, "+
		"so --cascade=orphan would not keep them; keep the %[1]s, or delete it with its pods", r.Kind, node))
	refuse(endsForeground, fmt.Sprintf("farnode ends the deletion of this %s once its pods on remote %q have gone; that is as it should be", r.Kind, node))
}
