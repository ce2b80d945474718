package placement

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// testPolicy is for node east in pool gpu. Namespace labelled has the label team=ml, and namespace unreadable cannot be read.
func testPolicy(edit func(*config.Config)) *Policy {
	c := config.Default()
	c.NodeName, c.Pool = "east", "gpu"
	edit(&c)
	return NewPolicy(&c, func(_ context.Context, namespace string) (labels.Set, error) {
		switch namespace {
		case "unreadable":
			return nil, errors.New("timeout")
		case "labelled":
			return labels.Set{"team": "ml"}, nil
		default:
			return nil, nil
		}
	})
}

var teamML = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "ml"}}

func onlyTeams(c *config.Config) { c.Host.Namespaces = config.Patterns{"team-*"} }

func describe(choice Choice, err error) string {
	var words []string
	if choice.Wanted {
		words = append(words, "wanted")
	}
	if choice.Exclusive {
		words = append(words, "exclusive")
	}
	for _, problem := range []error{choice.Refusal, err} {
		if problem != nil {
			words = append(words, string(fault.As(problem).Reason))
		}
	}
	return strings.Join(words, " ")
}

func TestWhichPodsTheNodeWants(t *testing.T) {
	east := map[string]string{marks.ClusterLabel: "east"}
	west := map[string]string{marks.ClusterLabel: "west"}
	pool := map[string]string{marks.PoolLabel: "gpu"}
	tolerant := []corev1.Toleration{{Key: marks.ProviderTaint, Operator: corev1.TolerationOpExists}}
	for name, c := range map[string]struct {
		spec                  corev1.PodSpec
		namespace, controller string
		want                  string
	}{
		"no selector":              {corev1.PodSpec{}, "team-a", "Job", ""},
		"the node's name":          {corev1.PodSpec{NodeSelector: east}, "team-a", "Job", "wanted exclusive"},
		"the node's pool":          {corev1.PodSpec{NodeSelector: pool}, "team-a", "Job", "wanted"},
		"the pool, once bound":     {corev1.PodSpec{NodeSelector: pool, NodeName: "east"}, "team-a", "Job", "wanted exclusive"},
		"a toleration alone":       {corev1.PodSpec{Tolerations: tolerant}, "team-a", "Job", "wanted"},
		"another node":             {corev1.PodSpec{NodeSelector: west}, "team-a", "Job", ""},
		"another node, once bound": {corev1.PodSpec{NodeSelector: west, NodeName: "east"}, "team-a", "Job", "wanted exclusive Refused"},
		"a nodeName alone":         {corev1.PodSpec{NodeName: "east"}, "team-a", "Job", "wanted exclusive"},
		"a DaemonSet's pod":        {corev1.PodSpec{NodeName: "east", Tolerations: tolerant}, "team-a", "DaemonSet", ""},
		"a DaemonSet that asks":    {corev1.PodSpec{NodeSelector: east}, "team-a", "DaemonSet", "wanted exclusive"},
		"a namespace not allowed":  {corev1.PodSpec{NodeSelector: east}, "other", "Job", "wanted exclusive Refused"},
	} {
		owners := []metav1.OwnerReference{{Kind: c.controller, Controller: new(true)}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, OwnerReferences: owners}, Spec: c.spec}
		if got := describe(testPolicy(onlyTeams).Pod(t.Context(), pod)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhichCustomResourcesTheNodeWants(t *testing.T) {
	policy := testPolicy(func(c *config.Config) {
		c.Host.Namespaces = config.Patterns{"team-*", "labelled", "unreadable"}
		c.Routes = []config.Route{
			{Plugins: []string{"ray"}, Namespaces: config.Patterns{"team-routed", "other"}},
			{Plugins: []string{"ray"}, Selector: teamML, NamespaceSelector: teamML},
			{Plugins: []string{"spark"}},
		}
	})
	for name, c := range map[string]struct {
		namespace string
		labels    labels.Set
		want      string
	}{
		"no selector and no route":        {"team-a", nil, ""},
		"the node's name":                 {"team-a", labels.Set{marks.ClusterLabel: "east"}, "wanted exclusive"},
		"the node's pool":                 {"team-a", labels.Set{marks.PoolLabel: "gpu"}, "wanted"},
		"another node, despite a route":   {"team-routed", labels.Set{marks.ClusterLabel: "west"}, ""},
		"the node and another pool":       {"team-a", labels.Set{marks.ClusterLabel: "east", marks.PoolLabel: "cpu"}, "wanted exclusive Refused"},
		"another node of the pool":        {"team-a", labels.Set{marks.ClusterLabel: "west", marks.PoolLabel: "gpu"}, ""},
		"a route by namespace":            {"team-routed", nil, "wanted"},
		"a route by both selectors":       {"labelled", labels.Set{"team": "ml"}, "wanted"},
		"a route with one selector unmet": {"team-a", labels.Set{"team": "ml"}, ""},
		"a route that cannot be judged":   {"unreadable", labels.Set{"team": "ml"}, "HostError"},
		"a route from a barred namespace": {"other", nil, ""},
	} {
		object := &unstructured.Unstructured{}
		object.SetNamespace(c.namespace)
		object.SetLabels(c.labels)
		if got := describe(policy.Resource(t.Context(), &kinds.Definition{Plugin: "ray"}, object)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARefusalTellsALabelThatTheNodeLacksFromASplit(t *testing.T) {
	const zone, split = marks.Prefix + "zone", "its parts select different clusters or pools"
	selects := func(set labels.Set) *corev1.PodSpec { return &corev1.PodSpec{NodeSelector: set} }
	requires := func(key string, operator corev1.NodeSelectorOperator) *corev1.PodSpec {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator}}}
		required := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
		return &corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}}
	}
	policy, named := testPolicy(onlyTeams), selects(labels.Set{marks.ClusterLabel: "east", "gpu": "a100"})
	for name, c := range map[string]struct {
		others []*corev1.PodSpec
		want   string
	}{
		"a label": {
			[]*corev1.PodSpec{selects(labels.Set{zone: "north"})},
			`it selects node "east", and its selector on farnode.dev/zone rules that node out, which has only farnode.dev/cluster=east,farnode.dev/pool=gpu`,
		},
		"one in an affinity": {[]*corev1.PodSpec{requires(zone, corev1.NodeSelectorOpExists)}, "its selector on farnode.dev/zone"},
		"another pool":       {[]*corev1.PodSpec{selects(labels.Set{marks.PoolLabel: "cpu"})}, "its selector on farnode.dev/pool"},
		"two pools":          {[]*corev1.PodSpec{selects(labels.Set{marks.PoolLabel: "cpu"}), selects(labels.Set{marks.PoolLabel: "gpu"})}, split},
		"another node":       {[]*corev1.PodSpec{selects(labels.Set{marks.ClusterLabel: "west"})}, split},
		"the host":           {[]*corev1.PodSpec{requires(marks.ClusterLabel, corev1.NodeSelectorOpDoesNotExist)}, split},
	} {
		if got := policy.refuseMismatch(policy.selectAll(append(c.others, named))).Refusal.Error(); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhichNamespacesMayUseTheNode(t *testing.T) {
	bySelector := func(c *config.Config) { c.Host.NamespaceSelector = teamML }
	byEither := func(c *config.Config) {
		c.Host.Namespaces = config.Patterns{"unreadable"}
		c.Host.NamespaceSelector = teamML
	}
	byRemote := func(c *config.Config) { c.Remote.Namespaces = []string{"team-a"} }
	for name, c := range map[string]struct {
		edit            func(*config.Config)
		namespace, want string
	}{
		"any, by default":               {func(*config.Config) {}, "other", ""},
		"a name that matches":           {onlyTeams, "team-a", ""},
		"a name that does not":          {onlyTeams, "other", "Refused"},
		"labels that match":             {bySelector, "labelled", ""},
		"labels that do not":            {bySelector, "other", "Refused"},
		"labels that cannot be read":    {bySelector, "unreadable", "HostError"},
		"a matching name needs no read": {byEither, "unreadable", ""},
		"matching labels need no name":  {byEither, "labelled", ""},
		"one of the remote's":           {byRemote, "team-a", ""},
		"not one of the remote's":       {byRemote, "team-b", "Refused"},
	} {
		if got := describe(Choice{}, testPolicy(c.edit).Admits(t.Context(), c.namespace)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
