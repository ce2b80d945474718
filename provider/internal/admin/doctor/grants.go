package doctor

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// grant is a binding with its rules. Its namespace is empty for all.
type grant struct {
	namespace string
	subjects  []rbacv1.Subject
	rules     []rbacv1.PolicyRule
}

// operates leaves out admins, whose rules have wildcards; farnodes, which bind pods; and Kueue, which runs nothing itself.
func (g grant) operates(d *kinds.Definition) bool {
	isFarnode := g.writes("", "pods/binding")
	isKueue := g.writes("kueue.x-k8s.io", "workloads/status")
	return g.writes(d.Resource.Group, d.Resource.Plural+"/status") && !isFarnode && !isKueue
}

// writes counts only the rules that name the resource.
func (g grant) writes(group, resource string) bool {
	isWrite := func(verb string) bool { return slices.Contains([]string{"create", "update", "patch", "*"}, verb) }
	return slices.ContainsFunc(g.rules, func(r rbacv1.PolicyRule) bool {
		namesResource := slices.Contains(r.APIGroups, group) && slices.Contains(r.Resources, resource)
		return namesResource && slices.ContainsFunc(r.Verbs, isWrite)
	})
}

// listGrants returns every binding on the host.
func listGrants(ctx context.Context, host *cluster.Host) (all []grant, err error) {
	client := host.Core.RbacV1()
	// The key is namespace/name, with no namespace for a ClusterRole.
	rules := map[string][]rbacv1.PolicyRule{}
	clusterRoles, err := inventory.List[*rbacv1.ClusterRole](ctx, client.ClusterRoles().List, "")
	if err != nil {
		return nil, err
	}
	for _, role := range clusterRoles {
		rules["/"+role.Name] = role.Rules
	}
	roles, err := inventory.List[*rbacv1.Role](ctx, client.Roles(metav1.NamespaceAll).List, "")
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		rules[role.Namespace+"/"+role.Name] = role.Rules
	}
	clusterBindings, err := inventory.List[*rbacv1.ClusterRoleBinding](ctx, client.ClusterRoleBindings().List, "")
	if err != nil {
		return nil, err
	}
	for _, b := range clusterBindings {
		all = append(all, grant{"", b.Subjects, rules["/"+b.RoleRef.Name]})
	}
	bindings, err := inventory.List[*rbacv1.RoleBinding](ctx, client.RoleBindings(metav1.NamespaceAll).List, "")
	for _, b := range bindings {
		role := "/" + b.RoleRef.Name
		if b.RoleRef.Kind == "Role" {
			role = b.Namespace + role
		}
		all = append(all, grant{b.Namespace, b.Subjects, rules[role]})
	}
	return all, err
}

// podRunningAs names a running pod that has one of these accounts, if there is one.
func podRunningAs(ctx context.Context, host *cluster.Host, subjects []rbacv1.Subject) (string, error) {
	for _, subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			continue
		}
		selector := fields.Set{"spec.serviceAccountName": subject.Name, "status.phase": string(corev1.PodRunning)}
		pods, err := host.Core.CoreV1().Pods(subject.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.AsSelector().String()})
		if err != nil {
			return "", err
		}
		if len(pods.Items) > 0 {
			return pods.Items[0].Namespace + "/" + pods.Items[0].Name, nil
		}
	}
	return "", nil
}
