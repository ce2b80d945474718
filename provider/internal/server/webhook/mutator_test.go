package webhook

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

var (
	// Only jobs have a managedBy field.
	jobs  = kinds.Resource{Group: "example.com", Version: "v1", Kind: "Job", Plural: "jobs"}
	tasks = kinds.Resource{Group: "example.com", Version: "v1", Kind: "Task", Plural: "tasks"}

	bigTeams = &metav1.LabelSelector{MatchLabels: map[string]string{"size": "big"}}
)

// testMutator routes the pods of the namespaces team-*, all of which but team-small are big.
func testMutator() Mutator {
	c := config.Default()
	c.NodeName = "east"
	c.Routes = []config.Route{{Plugins: []string{config.Pods}, Namespaces: config.Patterns{"team-*"}, NamespaceSelector: bigTeams}}
	policy := placement.NewPolicy(&c, func(_ context.Context, namespace string) (labels.Set, error) {
		switch namespace {
		case "team-unreadable":
			return nil, errors.New("the host is down")
		case "team-small":
			return nil, nil
		}
		return bigTeams.MatchLabels, nil
	})
	return Mutator{Policy: policy, Definitions: []*kinds.Definition{
		{Plugin: "job", Resource: jobs, ManagedBy: must(kinds.ParsePath("spec.managedBy"))},
		{Plugin: "task", Resource: tasks},
	}}
}

func TestOnlyWhatThisNodeWillTakeIsMutated(t *testing.T) {
	const (
		east      = "metadata: {labels: {farnode.dev/cluster: east}}\n"
		west      = "metadata: {labels: {farnode.dev/cluster: west}}\n"
		daemon    = "metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}"
		notOnOurs = `spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchExpressions: [{key: farnode.dev/cluster, operator: DoesNotExist}]}]}}}}`
	)
	for _, c := range []struct {
		name, namespace string
		resource        schema.GroupVersionResource
		object          string
		want            string // It is empty if the object is left as it is.
		fails           bool
	}{
		{name: "a routed pod", namespace: "team-a", resource: podResource, object: "spec: {nodeSelector: {disk: ssd}}",
			want: "spec: {nodeSelector: {disk: ssd, farnode.dev/cluster: east}}"},
		{name: "a pod of another namespace", namespace: "ops", resource: podResource, object: "spec: {}"},
		{name: "a pod of an unselected namespace", namespace: "team-small", resource: podResource, object: "spec: {}"},
		{name: "a pod of an unreadable namespace", namespace: "team-unreadable", resource: podResource, object: "spec: {}", fails: true},
		{name: "a bound pod", namespace: "team-a", resource: podResource, object: "spec: {nodeName: local}"},
		{name: "a DaemonSet's pod", namespace: "team-a", resource: podResource, object: daemon},
		{name: "a pod for another node", namespace: "team-a", resource: podResource, object: "spec: {nodeSelector: {farnode.dev/cluster: west}}"},
		{name: "a pod that rules virtual nodes out", namespace: "team-a", resource: podResource, object: notOnOurs},
		{name: "a malformed pod", namespace: "team-a", resource: podResource, object: "spec: {containers: 1}", fails: true},
		{name: "a job for this node", resource: jobs.GVR(), object: east,
			want: east + fmt.Sprintf("spec: {managedBy: %s}", translate.ManagedBy)},
		{name: "a job for another node", resource: jobs.GVR(), object: west},
		{name: "a job for no node", resource: jobs.GVR(), object: "spec: {}"},
		{name: "a job that has a manager", resource: jobs.GVR(), object: east + "spec: {managedBy: other}"},
		{name: "a kind without the field", resource: tasks.GVR(), object: east},
		{name: "an unknown kind", resource: schema.GroupVersionResource{Resource: "others"}, object: east},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, want := &unstructured.Unstructured{}, map[string]any{}
			check(t, yaml.Unmarshal([]byte(c.object), &got.Object))
			if c.want == "" {
				c.want = c.object
			}
			check(t, yaml.Unmarshal([]byte(c.want), &want))
			err := testMutator().Mutate(t.Context(), Request{Resource: c.resource, Namespace: c.namespace, Object: got})
			if diff := cmp.Diff(want, got.Object); diff != "" || (err != nil) != c.fails {
				t.Errorf("error %v, difference:\n%s", err, diff)
			}
		})
	}
}

func TestHooksSelectOnlyWhatMayBeMutated(t *testing.T) {
	want := []Hook{
		{Name: "managed-by", Resources: []schema.GroupVersionResource{jobs.GVR()}},
		{Name: "pod-route-0", Resources: []schema.GroupVersionResource{podResource}, Namespaces: bigTeams, NamespacePrefixes: []string{"team-"}},
	}
	if diff := cmp.Diff(want, testMutator().Hooks()); diff != "" {
		t.Error(diff)
	}
	if hooks := (Mutator{Policy: placement.NewPolicy(new(config.Default()), nil)}).Hooks(); len(hooks) > 0 {
		t.Errorf("got %v with no route and no kind", hooks)
	}
}

func TestAPatternIsMatchedByItsLiteralPrefix(t *testing.T) {
	for pattern, prefix := range map[string]string{"team": "team", "team-*": "team-", "a?c": "a", "a[bc]": "a", `a\b`: "a", "*-prod": ""} {
		conditions := Hook{NamespacePrefixes: literalPrefixes(config.Patterns{pattern, "ops"})}.conditions()
		want := fmt.Sprintf(`request.namespace.startsWith(%q) || request.namespace.startsWith("ops")`, prefix)
		if len(conditions) != 1 || conditions[0].Expression != want {
			t.Errorf("%s: got %v, want %s", pattern, conditions, want)
		}
	}
}
