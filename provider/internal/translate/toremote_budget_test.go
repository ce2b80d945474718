package translate

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/marks"
)

func budgetWith(t *testing.T, spec string) *policyv1.PodDisruptionBudget {
	t.Helper()
	return fromYAML[policyv1.PodDisruptionBudget](t, "{metadata: {name: b, namespace: team, uid: u}, spec: {"+spec+"}}")
}

func TestABudgetsTwinSelectsOnlyThePodsOfItsNamespace(t *testing.T) {
	r := eastRules()
	r.JobLabels = []string{"job"}
	web := labels.Set{"app": "web"}
	own := func(set labels.Set) labels.Set { return labels.Merge(set, r.Owner.PodLabels("team")) }
	for name, c := range map[string]struct {
		selector string
		pod      labels.Set
		want     bool
	}{
		"a copy":                   {"{matchLabels: {app: web}}", own(web), true},
		"another app":              {"{matchLabels: {app: db}}", own(web), false},
		"any copy":                 {"{}", own(nil), true},
		"another tenant's":         {"{}", labels.Merge(web, r.Owner.PodLabels("other")), false},
		"another node's":           {"{}", marks.Owner{Host: r.Owner.Host, Node: "west"}.PodLabels("team"), false},
		"the remote's own":         {"{matchLabels: {app: web}}", web, false},
		"a relay":                  {"{}", r.Owner.RelaySelector("anchor"), false},
		"an operator's job label":  {"{matchLabels: {job: a}}", own(labels.Set{"job": "a"}), true},
		"a plain pod's job label":  {"{matchLabels: {job: a}}", own(r.podLabels(labels.Set{"job": "a"})), true},
		"a label that stays":       {"{matchLabels: {app: web, kueue.x-k8s.io/queue-name: q}}", own(web), true},
		"an expression that stays": {"{matchExpressions: [{key: farnode.dev/shadow, operator: Exists}]}", own(web), true},
		"another tenant, by name":  {"{matchLabels: {farnode.dev/host-namespace: other}}", r.Owner.PodLabels("other"), false},
	} {
		twin := r.Budget(budgetWith(t, "selector: "+c.selector), "borrowed", 1)
		if got := Selects(twin.Object.Spec.Selector, c.pod); got != c.want {
			t.Errorf("%s: %v selects %v: %v", name, twin.Object.Spec.Selector, c.pod, got)
		}
	}
}

func TestABudgetsTwinLetsAnUnhealthyPodGoWhenTheHostWould(t *testing.T) {
	for _, c := range []struct {
		policy       string
		minAvailable int32
		want         policyv1.UnhealthyPodEvictionPolicyType
	}{
		{"null", 1, ""},
		{"AlwaysAllow", 1, policyv1.AlwaysAllow},
		{"IfHealthyBudget", 1, policyv1.IfHealthyBudget},
		{"IfHealthyBudget", 0, policyv1.AlwaysAllow},
	} {
		host := budgetWith(t, "selector: {}, maxUnavailable: 10%, unhealthyPodEvictionPolicy: "+c.policy)
		spec := eastRules().Budget(host, "borrowed", c.minAvailable).Object.Spec
		if ptr.Deref(spec.UnhealthyPodEvictionPolicy, "") != c.want || spec.MinAvailable.IntVal != c.minAvailable || spec.MaxUnavailable != nil {
			t.Errorf("%+v: got %v", c, &spec)
		}
	}
}
