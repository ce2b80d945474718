package doctor

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAMissingRuleFailsIfWorkloadsNeedIt(t *testing.T) {
	getPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}
	listPolicies := rbacv1.PolicyRule{APIGroups: []string{"networking.k8s.io"}, Resources: []string{"networkpolicies"}, Verbs: []string{"list"}}
	listBudgets := rbacv1.PolicyRule{APIGroups: []string{"policy"}, Resources: []string{"poddisruptionbudgets"}, Verbs: []string{"list"}}
	for _, c := range []struct {
		side    string
		missing []rbac.Rule
		want    string
	}{
		{"host", nil, "ok: "},
		{"host", []rbac.Rule{{PolicyRule: getPods}, {PolicyRule: getPods, Namespace: "a"}}, "FAIL: farnode may not get pods; fix"},
		{"host", []rbac.Rule{{PolicyRule: listPolicies}}, "FAIL: *so new work waits*fix: set networkPolicies.ignore"},
		{"remote", []rbac.Rule{{PolicyRule: getPods, Optional: true}}, "warn: *apply this on the remote"},
		{"remote", []rbac.Rule{{PolicyRule: getPods, Optional: true, Plugin: "ray"}}, "FAIL: *the jobs of the plugins ray"},
		{"remote", []rbac.Rule{{PolicyRule: listBudgets, Optional: true}}, "warn: *ignores the host's PodDisruptionBudgets"},
	} {
		finding := judgeRights(c.side, marks.Owner{Host: "this-host", Node: "east"}, rbacv1.Subject{Name: "somebody"}, c.missing)
		expect(t, c.want, finding)
		binds, namesHost := strings.Contains(finding.YAML, "somebody"), strings.Contains(finding.YAML, "this-host")
		if binds != (c.missing != nil) || namesHost != (c.side == "remote") {
			t.Errorf("%s: the fix is:\n%s", c.want, finding.YAML)
		}
	}
}
