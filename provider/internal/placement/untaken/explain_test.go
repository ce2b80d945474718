package untaken

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func builtin(t *testing.T, plugin string) (d *kinds.Definition, all []*kinds.Definition) {
	t.Helper()
	all, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	return all[slices.IndexFunc(all, func(d *kinds.Definition) bool { return d.Plugin == plugin })], all
}

func nodeOf(c config.Config, ready corev1.ConditionStatus, edit func(*Offer), enabled ...*kinds.Definition) corev1.Node {
	offer := OfferOf(&c, enabled)
	if edit != nil {
		edit(&offer)
	}
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: c.NodeName, Labels: offer.Labels, Annotations: map[string]string{marks.ServesAnnotation: offer.Annotation()}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func someNodes(cluster *kinds.Definition) []Node {
	return NodesOf([]corev1.Node{
		nodeOf(config.Config{NodeName: "west", Pool: "gpus"}, "True", nil, cluster),
		nodeOf(config.Config{NodeName: "east", Pool: "gpus"}, "False", nil),
		nodeOf(config.Config{NodeName: "plain", Pool: "cheap"}, "True", nil),
		nodeOf(config.Config{NodeName: "blind"}, "True", func(o *Offer) { o.Unwatched = o.Kinds }, cluster),
		nodeOf(config.Config{NodeName: "dead"}, "Unknown", nil, cluster),
		nodeOf(config.Config{NodeName: "secret", Pool: "vault", Host: config.Host{Namespaces: config.Patterns{"bank-*"}}}, "True", nil),
		{ObjectMeta: metav1.ObjectMeta{Name: "older", Labels: labels.Set{marks.ClusterLabel: "older"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "machine"}},
	})
}

func podWith(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ml"}}
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

func clusterWith(t *testing.T, metadata, rest string) *unstructured.Unstructured {
	t.Helper()
	job := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {namespace: ml, uid: u, `+metadata+`}, `+rest+`}`), job); err != nil {
		t.Fatal(err)
	}
	return job
}

func TestWhyNoNodeTakesAWorkload(t *testing.T) {
	d, all := builtin(t, "raycluster")
	pod := func(spec string) Ask { ask, _ := OfPod(podWith(t, spec)); return ask }
	job := func(labels string) Ask {
		ask, _ := OfJob(d, clusterWith(t, "labels: {"+labels+"}", ""), all)
		return ask
	}
	const affinity = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [`
	for name, c := range map[string]struct {
		ask Ask
		// want is the reason and a part of the message.
		want string
	}{
		"a node that is there":      {pod("nodeSelector: {farnode.dev/cluster: east}"), ""},
		"one of an older release":   {job("farnode.dev/cluster: older"), ""},
		"one that itself refuses":   {pod("nodeSelector: {farnode.dev/cluster: secret}"), ""},
		"a pool with the plugin":    {job("farnode.dev/pool: gpus"), ""},
		"a mistyped name":           {pod("nodeSelector: {farnode.dev/cluster: esat}"), "NoSuchNode did you mean farnode.dev/cluster=east? It may use blind, dead, east (pool gpus)"},
		"a mistyped pool":           {job("farnode.dev/pool: gpu"), "NoSuchNode did you mean farnode.dev/pool=gpus?"},
		"a pool for a node":         {pod("nodeSelector: {farnode.dev/cluster: gpus}"), "NoSuchNode did you mean farnode.dev/pool=gpus?"},
		"a mistyped key":            {pod("nodeSelector: {farnode.dev/clustr: east}"), "NoSuchNode did you mean farnode.dev/cluster?"},
		"a mistyped domain":         {pod("nodeSelector: {farnode.io/cluster: east}"), "NoSuchNode did you mean farnode.dev/cluster?"},
		"an affinity":               {pod(affinity + "{key: farnode.dev/cluster, operator: In, values: [wesst, north]}]}]}}}"), "NoSuchNode did you mean farnode.dev/cluster=west?"},
		"a label that it lacks":     {pod("nodeSelector: {farnode.dev/cluster: east, farnode.dev/pool: cheap}"), `NoSuchNode node "east" has only farnode.dev/cluster=east, farnode.dev/pool=gpus`},
		"another namespace's node":  {pod("nodeSelector: {farnode.dev/cluster: sekret}"), "NoSuchNode no such node. It may use"},
		"its plugin is not told of": {job("farnode.dev/pool: vault"), "NoSuchNode no such node. It may use"},
		"a plugin that is off":      {job("farnode.dev/cluster: east"), `PluginOff the plugin "raycluster", which forwards the kind RayCluster, is off on east`},
		"in a whole pool":           {job("farnode.dev/pool: cheap"), "PluginOff is off on plain"},
		"a kind it may not watch":   {job("farnode.dev/cluster: blind"), "HostError does not let blind watch rayclusters.ray.io"},
		"a farnode that is down":    {pod("nodeSelector: {farnode.dev/cluster: dead}"), "NodeDown no farnode is running for dead"},
	} {
		why := Explain(c.ask, someNodes(d), func(n Node) bool {
			admits, _ := n.Admits(context.Background(), "ml", nil)
			return admits
		})
		reason, words, _ := strings.Cut(c.want, " ")
		switch {
		case c.ask.Object.Kind == "":
			t.Errorf("%s: it asks for no node", name)
		case why == nil && c.want == "":
		case why == nil || string(why.Reason) != reason || !strings.Contains(why.Message, words) || strings.Contains(why.Message, "secret"):
			t.Errorf("%s: got %v, want %s", name, why, c.want)
		}
	}
}

func TestOnlyWorkThatWaitsForAVirtualNodeAsks(t *testing.T) {
	const typo = "nodeSelector: {farnode.dev/cluster: esat}"
	for _, spec := range []string{
		"nodeSelector: {linode.com/pool: a, example.com/cluster: b}", "{nodeName: east, " + typo + "}",
		"{schedulingGates: [{name: a}], " + typo + "}", "{schedulerName: " + marks.ShadowScheduler + ", " + typo + "}",
	} {
		if _, asks := OfPod(podWith(t, spec)); asks {
			t.Errorf("a pod with %s asks", spec)
		}
	}
	d, all := builtin(t, "raycluster")
	for name, metadata := range map[string]string{
		"a child":                 "ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: a, uid: a}]",
		"one that is claimed":     `annotations: {farnode.dev/record: '{"uid": "u", "node": "east"}'}`,
		"one that ran":            "managedFields: [{manager: farnode/east, subresource: status}]",
		"the host's operator has": "managedFields: [{manager: kuberay, subresource: status}]",
	} {
		if _, asks := OfJob(d, clusterWith(t, "labels: {farnode.dev/cluster: east}, "+metadata, "status: {state: ready}"), all); asks {
			t.Errorf("%s asks", name)
		}
	}
}

func TestOnlyRunningNodesTakeATurn(t *testing.T) {
	d, _ := builtin(t, "raycluster")
	for name, want := range map[string]int{"blind": 0, "east": 1, "plain": 2} {
		if got := Rank(someNodes(d), name); got != want {
			t.Errorf("%s has the rank %d, want %d", name, got, want)
		}
	}
}
