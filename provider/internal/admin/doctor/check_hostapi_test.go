package doctor

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

var workflow = config.HostAccount{Namespace: "argo", ServiceAccount: "workflow"}

func allow(group, resource, verb string, names ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}, ResourceNames: names}}
}

func TestAListedAccountWithAWayToSecretsOrPodsIsWarnedOf(t *testing.T) {
	dangers := dangerousRights([]*kinds.Definition{{Resource: kinds.Resource{Group: "ray.io", Plural: "rayjobs"}}})
	for _, c := range []struct {
		rules []rbacv1.PolicyRule
		want  string
	}{
		{allow("argoproj.io", "workflowtaskresults", "*"), "ok: the remote's owner can act as argo/workflow"},
		{allow("", "pods", "watch"), "ok:"},
		{allow("", "pods/log", "get"), "ok:"},
		{allow("example.com", "secrets", "get"), "ok:"},
		{allow("", "secrets", "list"), `warn: argo/workflow may read Secrets in "argo". So may the remote's owner*narrow RoleBinding a`},
		{allow("", "secrets", "get", "one"), "warn: *may read Secrets"},
		{allow("", "secrets", "patch"), "warn: *may read Secrets"},
		{allow("", "*", "get"), `warn: *may read Secrets in "argo"; run commands in pods in "argo".`},
		{allow("", "pods", "create"), "warn: *may make pods"},
		{allow("", "pods", "patch"), "warn: *may change what pods run"},
		{allow("batch", "jobs", "create"), "warn: *may write workloads"},
		{allow("*", "rayjobs", "patch"), "warn: *may write workloads"},
		{allow("", "*/exec", "create"), "warn: *may run commands"},
		{allow("", "serviceaccounts/token", "create", "admin"), "warn: *may ask for tokens"},
		{allow("", "serviceaccounts", "impersonate"), "warn: *may impersonate"},
		{allow(rbacv1.GroupName, "clusterroles", "bind"), "warn: *may bind or escalate"},
	} {
		expect(t, c.want, judgeAccount(workflow, []grant{{"RoleBinding a", "argo", c.rules}}, dangers))
	}
}

func TestAnAccountsRolesAreFoundInAnyNamespaceAndByItsGroups(t *testing.T) {
	secrets := allow("", "secrets", "get")
	for _, c := range []struct {
		namespace, roleKind string
		subject             rbacv1.Subject
		want                string
	}{
		{"argo", "ClusterRole", rbacv1.Subject{Kind: "ServiceAccount", Name: "workflow"}, `warn: *in "argo"*RoleBinding argo/b`},
		{"other", "ClusterRole", rbacv1.Subject{Kind: "ServiceAccount", Name: "workflow"}, "ok:"},
		{"other", "Role", rbacv1.Subject{Kind: "ServiceAccount", Namespace: "argo", Name: "workflow"}, `warn: *in "other"`},
		{"argo", "Role", rbacv1.Subject{Kind: "ServiceAccount", Name: "workflow"}, "ok:"},
		{"", "ClusterRole", rbacv1.Subject{Kind: "User", Name: "system:serviceaccount:argo:workflow"}, "warn: *in all namespaces*ClusterRoleBinding b"},
		{"", "ClusterRole", rbacv1.Subject{Kind: "Group", Name: "system:serviceaccounts:argo"}, "warn:"},
		{"", "ClusterRole", rbacv1.Subject{Kind: "Group", Name: "system:authenticated"}, "warn:"},
		{"", "ClusterRole", rbacv1.Subject{Kind: "Group", Name: "system:serviceaccounts:other"}, "ok:"},
	} {
		roles := hostRoles{
			clusterRoles: []*rbacv1.ClusterRole{{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, Rules: secrets}},
			roles:        []*rbacv1.Role{{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "reader"}, Rules: secrets}},
		}
		meta, ref := metav1.ObjectMeta{Namespace: c.namespace, Name: "b"}, rbacv1.RoleRef{Kind: c.roleKind, Name: "reader"}
		if subjects := []rbacv1.Subject{c.subject}; c.namespace == "" {
			roles.clusterBindings = []*rbacv1.ClusterRoleBinding{{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
		} else {
			roles.bindings = []*rbacv1.RoleBinding{{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
		}
		expect(t, c.want, judgeAccount(workflow, roles.grantsTo(workflow), dangerousRights(nil)))
	}
}

func TestAListedAccountThatDoesNotExistIsNamed(t *testing.T) {
	expect(t, "", judgeAccountExists(workflow, nil)...)
	expect(t, "warn: the host has no service account argo/workflow", judgeAccountExists(workflow, apierrors.NewNotFound(schema.GroupResource{}, ""))...)
	expect(t, "skip: not checked", judgeAccountExists(workflow, errForbidden)...)
}
