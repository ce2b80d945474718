package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// checkOperators looks for an operator on the host that would run a forwarded job a second time.
// It goes by two signs that need no knowledge of any one operator: who has written a status, and which running pod may.
func (d *Doctor) checkOperators(ctx context.Context) {
	c, clean := d.check("host operators"), true
	work, err := d.inventory.Of(ctx, &d.Config, d.Definitions)
	var grants []grant
	if err == nil {
		grants, err = d.grants(ctx)
	}
	for _, kind := range crds.Kinds(d.Definitions) {
		if err != nil {
			break
		}
		var f *Finding
		if f, err = d.operatorFor(ctx, kind, work, grants); f != nil {
			f.Check, clean = c.name, false
			d.Report(*f)
		}
	}
	if err != nil {
		c.cannot(err)
	} else if clean {
		c.ok("none is seen to compete for the node's jobs")
	}
}

func (d *Doctor) operatorFor(ctx context.Context, kind crds.Kind, work inventory.Work, grants []grant) (*Finding, error) {
	definition, objects, err := d.inventory.Resources(ctx, kind)
	if definition == nil {
		return nil, err
	}
	fix := "scope that operator to namespaces that do not use this node"
	if !definition.ManagedBy.IsZero() {
		fix = "set webhook.enabled in farnode's config, or " + fix
	}
	for _, w := range work.Workloads {
		if w.Definition == definition && translate.OperatorOf(w.Resource) != "" && w.State != translate.StateSucceeded && w.State != translate.StateFailed {
			return &Finding{Result: Fail, Fix: fix, Detail: fmt.Sprintf("the host's own operator (%s) acts on %s, which is for this node", translate.OperatorOf(w.Resource), w)}, nil
		}
	}
	if d.Config.Webhook.Enabled && !definition.ManagedBy.IsZero() {
		return nil, nil
	}
	for _, g := range grants {
		if !g.operates(definition) || g.namespace != "" && !d.mayUse(g.namespace) {
			continue
		}
		pod, err := d.runningAs(ctx, g.subjects)
		if pod == "" && err == nil {
			continue
		}
		if g.namespace == "" {
			return &Finding{Result: Fail, Fix: fix, Detail: fmt.Sprintf("pod %s may operate %s in every namespace, and would run forwarded jobs a second time", pod, kind.Name())}, err
		}
		return &Finding{Result: Warn, Fix: fix, Detail: fmt.Sprintf("pod %s may operate %s in %q, and would run jobs forwarded from there a second time", pod, kind.Name(), g.namespace)}, err
	}
	for _, object := range objects {
		if operator := translate.OperatorOf(object); operator != "" && d.mayUse(object.GetNamespace()) {
			return &Finding{Result: Warn, Fix: fix, Detail: fmt.Sprintf("%s writes the status of %s in %q, and would run jobs forwarded from there a second time",
				operator, kind.Name(), object.GetNamespace())}, nil
		}
	}
	return nil, nil
}

func (d *Doctor) mayUse(namespace string) bool {
	host := d.Config.Host
	return len(host.Namespaces) == 0 || host.NamespaceSelector != nil || host.Namespaces.Match(namespace)
}

// grant is a binding with its rules. Its namespace is empty for all.
type grant struct {
	namespace string
	subjects  []rbacv1.Subject
	rules     []rbacv1.PolicyRule
}

// operates leaves out admins, whose rules have wildcards; farnodes, which bind pods; and Kueue, which runs nothing itself.
func (g grant) operates(d *kinds.Definition) bool {
	names := func(group, resource string) bool {
		return slices.ContainsFunc(g.rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.APIGroups, group) && slices.Contains(r.Resources, resource) &&
				slices.ContainsFunc(r.Verbs, func(verb string) bool { return strings.Contains("create update patch *", verb) })
		})
	}
	return names(d.Resource.Group, d.Resource.Plural+"/status") && !names("", "pods/binding") && !names("kueue.x-k8s.io", "workloads/status")
}

func (d *Doctor) grants(ctx context.Context) (all []grant, err error) {
	rbac, rules := d.Host.Core.RbacV1(), map[string][]rbacv1.PolicyRule{}
	clusterRoles, err := inventory.List[*rbacv1.ClusterRole](ctx, rbac.ClusterRoles().List, "")
	if err != nil {
		return nil, err
	}
	for _, role := range clusterRoles {
		rules["/"+role.Name] = role.Rules
	}
	roles, err := inventory.List[*rbacv1.Role](ctx, rbac.Roles(metav1.NamespaceAll).List, "")
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		rules[role.Namespace+"/"+role.Name] = role.Rules
	}
	clusterBindings, err := inventory.List[*rbacv1.ClusterRoleBinding](ctx, rbac.ClusterRoleBindings().List, "")
	if err != nil {
		return nil, err
	}
	for _, b := range clusterBindings {
		all = append(all, grant{"", b.Subjects, rules["/"+b.RoleRef.Name]})
	}
	bindings, err := inventory.List[*rbacv1.RoleBinding](ctx, rbac.RoleBindings(metav1.NamespaceAll).List, "")
	for _, b := range bindings {
		role := "/" + b.RoleRef.Name
		if b.RoleRef.Kind == "Role" {
			role = b.Namespace + role
		}
		all = append(all, grant{b.Namespace, b.Subjects, rules[role]})
	}
	return all, err
}

// runningAs names a running pod that has one of these accounts, if there is one.
func (d *Doctor) runningAs(ctx context.Context, subjects []rbacv1.Subject) (string, error) {
	for _, subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			continue
		}
		selector := fields.Set{"spec.serviceAccountName": subject.Name, "status.phase": string(corev1.PodRunning)}
		pods, err := d.Host.Core.CoreV1().Pods(subject.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.AsSelector().String()})
		if err != nil {
			return "", err
		}
		if len(pods.Items) > 0 {
			return pods.Items[0].Namespace + "/" + pods.Items[0].Name, nil
		}
	}
	return "", nil
}
