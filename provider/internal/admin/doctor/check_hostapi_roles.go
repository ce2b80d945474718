package doctor

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// hostRoles is all of the host's RBAC. Four lists show every namespace, and the rules for single objects, which access reviews would miss.
type hostRoles struct {
	clusterRoles    []*rbacv1.ClusterRole
	clusterBindings []*rbacv1.ClusterRoleBinding
	roles           []*rbacv1.Role
	bindings        []*rbacv1.RoleBinding
}

func readHostRoles(ctx context.Context, host *cluster.Host) (h hostRoles, err error) {
	api := host.Core.RbacV1()
	var errs [4]error
	h.clusterRoles, errs[0] = inventory.List[*rbacv1.ClusterRole](ctx, api.ClusterRoles().List, "")
	h.clusterBindings, errs[1] = inventory.List[*rbacv1.ClusterRoleBinding](ctx, api.ClusterRoleBindings().List, "")
	h.roles, errs[2] = inventory.List[*rbacv1.Role](ctx, api.Roles(metav1.NamespaceAll).List, "")
	h.bindings, errs[3] = inventory.List[*rbacv1.RoleBinding](ctx, api.RoleBindings(metav1.NamespaceAll).List, "")
	return h, cmp.Or(errs[:]...)
}

// grant is what one binding gives.
type grant struct {
	binding string
	// namespace is empty for the whole cluster.
	namespace string
	rules     []rbacv1.PolicyRule
}

func (g grant) place() string {
	if g.namespace == "" {
		return "all namespaces"
	}
	return strconv.Quote(g.namespace)
}

func (h hostRoles) grantsTo(account config.HostAccount) (grants []grant) {
	for _, b := range h.clusterBindings {
		if isAmong(account, b.Subjects, "") {
			grants = append(grants, grant{"ClusterRoleBinding " + b.Name, "", h.rulesOf(b.RoleRef, "")})
		}
	}
	for _, b := range h.bindings {
		if isAmong(account, b.Subjects, b.Namespace) {
			grants = append(grants, grant{"RoleBinding " + nameOf(b), b.Namespace, h.rulesOf(b.RoleRef, b.Namespace)})
		}
	}
	return grants
}

// isAmong takes the subjects of a binding, and its namespace, which is also that of an account that names none.
func isAmong(account config.HostAccount, subjects []rbacv1.Subject, namespace string) bool {
	return slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool {
		switch s.Kind {
		case rbacv1.ServiceAccountKind:
			return s.Name == account.ServiceAccount && cmp.Or(s.Namespace, namespace) == account.Namespace
		case rbacv1.UserKind:
			return s.Name == serviceaccount.MakeUsername(account.Namespace, account.ServiceAccount)
		default:
			return s.Name == user.AllAuthenticated || slices.Contains(serviceaccount.MakeGroupNames(account.Namespace), s.Name)
		}
	})
}

func (h hostRoles) rulesOf(ref rbacv1.RoleRef, namespace string) []rbacv1.PolicyRule {
	for _, role := range h.roles {
		if ref.Kind == "Role" && role.Namespace == namespace && role.Name == ref.Name {
			return role.Rules
		}
	}
	for _, role := range h.clusterRoles {
		if ref.Kind == "ClusterRole" && role.Name == ref.Name {
			return role.Rules
		}
	}
	return nil
}

// danger is a way to the host's Secrets or machines. Any one verb on any one resource of its rules opens it.
type danger struct {
	what  string
	rules []rbacv1.PolicyRule
}

func dangerousRights(definitions []*kinds.Definition) []danger {
	const write = "create update patch"
	rule := func(group, resources, verbs string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
	}
	workloads := []rbacv1.PolicyRule{
		rule("", "replicationcontrollers", write),
		rule("apps", "deployments replicasets statefulsets daemonsets", write),
		rule("batch", "jobs cronjobs", write),
		rule("argoproj.io", "workflows cronworkflows", write),
	}
	for _, d := range definitions {
		workloads = append(workloads, rule(d.Resource.Group, d.Resource.Plural, write))
	}
	return []danger{
		// The answer to a patch is the whole object.
		{"read Secrets", []rbacv1.PolicyRule{rule("", "secrets", "get list watch patch")}},
		{"make pods", []rbacv1.PolicyRule{rule("", "pods", "create")}},
		{"change what pods run", []rbacv1.PolicyRule{rule("", "pods pods/ephemeralcontainers", "update patch")}},
		{"write workloads that make pods", workloads},
		{"run commands in pods", []rbacv1.PolicyRule{rule("", "pods/exec pods/attach nodes/proxy", "get create")}},
		{"ask for tokens", []rbacv1.PolicyRule{rule("", "serviceaccounts/token", "create")}},
		{"impersonate", []rbacv1.PolicyRule{rule("", "users groups serviceaccounts", "impersonate")}},
		{"bind or escalate roles", []rbacv1.PolicyRule{rule(rbacv1.GroupName, "roles clusterroles", "bind escalate")}},
	}
}

// isIn counts a rule even if it is only for some objects.
func (d danger) isIn(g grant) bool {
	held := slices.Clone(g.rules)
	for i := range held {
		held[i].ResourceNames = nil
	}
	return slices.ContainsFunc(d.rules, func(r rbacv1.PolicyRule) bool {
		_, lacking := validation.Covers(held, []rbacv1.PolicyRule{r})
		return len(lacking) < len(validation.BreakdownRule(r))
	})
}
