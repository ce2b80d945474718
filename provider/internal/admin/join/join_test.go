package join

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

var toy = &kinds.Definition{Plugin: "toy", Resource: kinds.Resource{Group: "example.com", Version: "v1", Kind: "Toy", Plural: "toys"}}

// installed returns a node that is joined again with the same settings.
func installed() *install.Target {
	plan := install.Plan{Namespace: "farnode", Settings: install.Settings{Config: config.Config{NodeName: "east"}}}
	return &install.Target{
		Owner: marks.Owner{Host: "this", Node: "east"}, Plan: plan,
		Installed: &install.Installation{Plan: plan, Deployment: &appsv1.Deployment{}},
	}
}

// checkError takes an empty text for no error.
func checkError(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestAChangeThatWouldSplitOrStrandTheNodeIsRefused(t *testing.T) {
	helm := map[string]string{"meta.helm.sh/release-name": "a"}
	for name, c := range map[string]struct {
		change func(*install.Target)
		want   string
	}{
		"another image":            {func(t *install.Target) { t.Image = "b" }, ""},
		"new, with no credentials": {func(t *install.Target) { t.Installed = nil }, "give --remote-context"},
		"Helm's":                   {func(t *install.Target) { t.Installed.Deployment.Annotations = helm }, "helm upgrade"},
		"another lease":            {func(t *install.Target) { t.Config.Host.LeaseNamespace = "b" }, "would both lead"},
		"another remote namespace": {func(t *install.Target) { t.Config.Remote.Namespace = "farnode" }, ""},
		"another account":          {func(t *install.Target) { t.RemoteAccount = "b" }, "to rename it"},
	} {
		target := installed()
		c.change(target)
		checkError(t, name, checkSettings(target), c.want)
	}
}

func TestUnfinishedWorkKeepsADefinitionAndTheRightsToItsCopy(t *testing.T) {
	work := []inventory.Workload{{Definition: toy, Record: marks.Record{Namespace: "old"}}}
	checkError(t, "turned off", checkDefined([]*kinds.Definition{toy}, work), "")
	checkError(t, "no definition", checkDefined(nil, work), `keep the file of the plugin "toy"`)
	for _, c := range []struct{ namespace, resource, want string }{
		{"old", "toys", `may not get toys.example.com in "old"`},
		{"", "toys", "in all namespaces"},
		{"other", "toys", ""},
		{"old", "boxes", ""},
	} {
		rule := rbacv1.PolicyRule{APIGroups: []string{"example.com"}, Resources: []string{c.resource}, Verbs: []string{"get"}}
		checkError(t, fmt.Sprint(c), checkFollowed([]rbac.Rule{{PolicyRule: rule, Namespace: c.namespace}}, work), c.want)
	}
}

func TestFormerWorkKeepsRightsAndGainsNone(t *testing.T) {
	plan := installed().Plan
	plan.Definitions = []*kinds.Definition{toy}
	plan.Config.Remote.Namespace = "old"
	never := &kinds.Definition{Resource: kinds.Resource{Group: rbacv1.GroupName, Plural: "clusterroles"}}
	core := &kinds.Definition{Resource: kinds.Resource{Plural: "pods"}}
	if got := grantedKinds([]*kinds.Definition{never, toy, core}, plan.Host()); len(got) != 1 || got[0] != toy {
		t.Errorf("the kinds that keep their rules: %v", got)
	}
	onRemote := plan.Remote(rbac.Remote(&plan.Config, nil))
	for namespace, want := range map[string]bool{"old": true, "kube-system": false} {
		if got := hasRoleIn(onRemote, plan.Account().Name, namespace); got != want {
			t.Errorf("%s keeps a Role: %t", namespace, got)
		}
	}
}

func TestOnlyTheNodesOwnObjectsAreReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		kind, host string
		labels     map[string]string
		want       bool
	}{
		"its own":           {"Role", "this", install.Labels("east"), true},
		"another host's":    {"Role", "another", install.Labels("east"), false},
		"a stranger's":      {"Role", "", nil, false},
		"shared":            {"Role", "", map[string]string{marks.SharerPrefix + "west": "true"}, true},
		"the user's Secret": {"Secret", "", nil, true},
	} {
		live := install.Object{Unstructured: &unstructured.Unstructured{}}
		live.SetKind(c.kind)
		live.SetNamespace("farnode")
		live.SetName("farnode-east")
		live.SetLabels(c.labels)
		live.Annotate(marks.HostClusterAnnotation, c.host)
		if got := mayReplace(installed(), live); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// toyCRD serves v1 with some top-level fields.
func toyCRD(t *testing.T, conversion, fields, otherVersions string) *kinds.CRD {
	t.Helper()
	crd, err := kinds.ReadCRD("crd.yaml", fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {
  group: example.com, names: {kind: Toy}, conversion: {strategy: %s},
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: {%s}}}}, %s]}}`, conversion, fields, otherVersions), toy.Resource)
	if err != nil {
		t.Fatal(err)
	}
	return crd
}

func TestTheHostTakesACRDOnlyIfItGainsAndLosesNothing(t *testing.T) {
	const v2 = "{name: v2, served: true}"
	source := toyCRD(t, "Webhook", "a: {}, b: {}", v2)
	for name, c := range map[string]struct {
		have           *kinds.CRD
		takes, created bool
		whyNot         string
	}{
		"none":            {have: nil, takes: true, created: true},
		"older":           {have: toyCRD(t, "None", "a: {}", ""), takes: true},
		"the same":        {have: toyCRD(t, "None", "a: {}, b: {}", "")},
		"an operator's":   {have: toyCRD(t, "Webhook", "a: {}", ""), whyNot: "is older, and is left to the operator whose webhook it uses"},
		"a field to lose": {have: toyCRD(t, "None", "c: {}", ""), whyNot: "is left as it is, since the other would drop c"},
		"a version too":   {have: toyCRD(t, "None", "a: {}", v2), whyNot: "is left as it is, since the other would drop version v2"},
	} {
		next, whyNot := nextCRD(crds.Kind{toy}, c.have, source)
		created := next.Exists() && next.GetAnnotations()[marks.CreatedAnnotation] != ""
		if next.Exists() != c.takes || created != c.created || whyNot != c.whyNot {
			t.Errorf("%s: taken: %t, marked as join's: %t, because %q", name, next.Exists(), created, whyNot)
		}
	}
}

func TestANodeIsReadyOnlyOnceANewPodServesIt(t *testing.T) {
	const notYet = "none of the new pods serves the node yet"
	for name, c := range map[string]struct {
		podIP, configured string
		kubeletAPI        corev1.ConditionStatus
		want              string
	}{
		"a new pod":       {"192.0.2.1", "", corev1.ConditionTrue, ""},
		"an old leader":   {"192.0.2.2", "", corev1.ConditionTrue, notYet},
		"a fixed address": {"192.0.2.2", "192.0.2.1", corev1.ConditionTrue, ""},
		"no certificate":  {"192.0.2.1", "", corev1.ConditionFalse, string(marks.KubeletAPIReady) + " is not True: "},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}},
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
				{Type: marks.RemoteReachable, Status: corev1.ConditionTrue},
				{Type: marks.KubeletAPIReady, Status: c.kubeletAPI},
			},
		}}
		settings := &config.Config{KubeletAPI: config.KubeletAPI{Address: c.configured}}
		problem := nodeProblem(settings, node, []corev1.Pod{{Status: corev1.PodStatus{PodIP: c.podIP}}})
		if got := cmp.Or(problem, &install.Problem{}).Cause; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
