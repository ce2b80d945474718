package webhook

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/placement"
)

// describe gives each entry's replica and hook, with a ! if it fails closed.
func describe(entries []entry) string {
	var words []string
	for _, e := range entries {
		replica, _, _ := strings.Cut(strings.TrimPrefix(*e.ClientConfig.URL, "https://"), "/")
		hook, _, _ := strings.Cut(e.Name, ".")
		if *e.FailurePolicy == "Fail" {
			hook += "!"
		}
		words = append(words, replica+":"+hook)
	}
	return strings.Join(words, " ")
}

func TestARoutedPodIsRefusedOnlyOnceEveryReplicaHasBeenTried(t *testing.T) {
	a, b := replica{address: "a"}, replica{address: "b"}
	hooks := []hook{{name: "pod", resource: podResource}, {name: "job", resource: jobs.GVR()}}
	noRoute := []hook{{name: graceHookName, resource: podResource}}
	stored := []entry{{Name: "pod-route-0.farnode.dev"}}
	registers := func(r replica, hooks []hook) func() []entry {
		return func() []entry { return r.among(stored, r.entries(hooks, nil)) }
	}
	stops := func(r replica) func() []entry { return func() []entry { return r.without(stored) } }
	for _, step := range []struct {
		name  string
		write func() []entry
		want  string
	}{
		{"one replaces an old release", registers(a, hooks), "a:pod! a:job"},
		{"another joins", registers(b, hooks), "a:pod a:job b:pod! b:job"},
		{"the first keeps its place", registers(a, hooks[:1]), "a:pod b:pod! b:job"},
		{"the last stops", stops(b), "a:pod!"},
		{"one with no route joins", registers(b, noRoute), "a:pod! b:outage-grace"},
		{"the one with the route stops", stops(a), "b:outage-grace"},
		{"the route is back", registers(b, append(hooks, noRoute...)), "b:pod! b:job b:outage-grace"},
		{"the only one stops", stops(b), "b:pod!"},
	} {
		if stored = step.write(); describe(stored) != step.want {
			t.Fatalf("%s: got %q, want %q", step.name, describe(stored), step.want)
		}
	}
}

func TestEntriesSpareKubeSystem(t *testing.T) {
	teams := &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
	got := replica{}.entries([]hook{{Match: placement.Match{Namespaces: teams}}}, nil)[0].NamespaceSelector
	if metav1.FormatLabelSelector(got) != "kubernetes.io/metadata.name notin (kube-system),team=a" || len(teams.MatchExpressions) > 0 {
		t.Errorf("got %v, and the caller's selector is now %v", got, teams)
	}
}
