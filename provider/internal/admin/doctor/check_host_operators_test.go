package doctor

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestAnOperatorOnTheHostIsKnownByItsWritesOrItsPod(t *testing.T) {
	managedBy, err := kinds.ParsePath("spec.managedBy")
	if err != nil {
		t.Fatal(err)
	}
	d := &kinds.Definition{Resource: toy.Resource, ManagedBy: managedBy}
	operated := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"phase": "Running"}}}
	operated.SetNamespace("team")
	operated.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "toy-operator", Subresource: "status"}})
	objects := []*unstructured.Unstructured{operated}
	jobIn := func(state translate.State) []inventory.Workload {
		return []inventory.Workload{{Definition: d, Resource: operated, State: state}}
	}
	webhook := config.Config{Webhook: config.Webhook{Enabled: true}}
	for _, c := range []struct {
		config config.Config
		signs  operatorSigns
		want   string
	}{
		{webhook, operatorSigns{workloads: jobIn(translate.StateWaiting)}, "FAIL: the host's own operator (toy-operator) acts on"},
		{webhook, operatorSigns{workloads: jobIn(translate.StateFailed), objects: objects}, ""},
		{config.Config{}, operatorSigns{pod: "a/b"}, "FAIL: pod a/b may operate toys.example.com in every*set webhook.enabled"},
		{config.Config{}, operatorSigns{pod: "a/b", podScope: "team"}, `warn: pod a/b may operate toys.example.com in "team"`},
		{config.Config{}, operatorSigns{objects: objects}, "warn: toy-operator writes the status"},
		{config.Config{Host: config.Host{Namespaces: config.Patterns{"other"}}}, operatorSigns{objects: objects}, ""},
	} {
		c.signs.definition = d
		expect(t, c.want, judgeHostOperator(&c.config, c.signs)...)
	}
}

func TestOnlyAnOperatorsRoleCountsAsOperating(t *testing.T) {
	rule := func(verb, group, resource string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}}
	}
	status := rule("update", "example.com", "toys/status")
	for role, rules := range map[string][]rbacv1.PolicyRule{
		"operator": {status},
		"viewer":   {rule("get", "example.com", "toys/status")},
		"admin":    {rule("*", "*", "*")},
		"farnode":  {status, rule("create", "", "pods/binding")},
		"Kueue":    {status, rule("patch", "kueue.x-k8s.io", "workloads/status")},
	} {
		if got := (grant{rules: rules}).operates(toy); got != (role == "operator") {
			t.Errorf("%s: got %t", role, got)
		}
	}
}
