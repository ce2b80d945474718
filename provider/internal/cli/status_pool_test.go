package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestANameIsAPoolsOnlyIfNoNodeHasIt(t *testing.T) {
	var nodes []corev1.Node
	for _, n := range [][2]string{{"east", "gpus"}, {"west", "gpus"}, {"own", ""}, {"rented", "own"}} {
		nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n[0], Labels: map[string]string{marks.PoolLabel: n[1]}}})
	}
	for _, c := range []struct {
		name, pool string
		view       statusView
		want       string
	}{
		{"", "", viewOfAll, "[east west own rented]"},
		{"gpus", "", viewOfPool, "[east west]"},
		{"own", "", viewOfNode, "[own]"},
		{"", "own", viewOfPool, "[rented]"},
		{"gpu", "", viewOfNode, `no farnode node or pool "gpu"; did you mean "gpus"?`},
		{"", "east", viewOfPool, `no pool "east"`},
	} {
		selected, view, err := selectView(nodes, c.name, c.pool)
		if got := fmt.Sprint(nodeNames(selected), err); !strings.Contains(got, c.want) || view != c.view {
			t.Errorf("%+v: got %s in view %d", c, got, view)
		}
	}
}

func reportOfPool(waiters int, text string) statusReport {
	w := inventory.Waiter{Workload: inventory.Workload{Name: "job", Cause: inventory.Cause{Reason: text, Message: text}}}
	job := inventory.Workload{Kind: text, Name: "other", Cause: w.Cause, Pods: []inventory.JobPod{{Name: text, RemoteNode: text, Cause: w.Cause}}}
	warnings := []inventory.Warning{{Cause: w.Cause}}
	return statusReport{Workloads: []inventory.Workload{job}, Warnings: warnings, Clusters: []inventory.Cluster{{Problem: text}}, Pools: []inventory.Pool{{
		Name: "p", FirstCome: text, Members: []inventory.Member{{State: text}}, Waiting: slices.Repeat([]inventory.Waiter{w}, waiters),
	}}}
}

func printed(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOnlyTheOverviewCutsALongLine(t *testing.T) {
	for isOverview, want := range map[bool]int{true: overviewRows, false: 25} {
		report := reportOfPool(25, "why")
		report.isOverview = isOverview
		got := printed(t, report.print)
		if strings.Count(got, " job ") != want || strings.Contains(got, "And 5 more") != isOverview {
			t.Errorf("want %d jobs in:\n%s", want, got)
		}
	}
}

func TestTextFromAClusterSteersNoTerminal(t *testing.T) {
	for name, write := range map[string]func(io.Writer, statusReport) error{
		"text": func(out io.Writer, r statusReport) error { return r.print(out) },
		"json": printJSON[statusReport],
		"yaml": printAsYAML[statusReport],
	} {
		of := func(text string) string {
			return printed(t, func(out io.Writer) error { return write(out, reportOfPool(2, text)) })
		}
		got := of("a\x1b[2J\u009b1m\x7f\u202e\xff\x9b\t\r\n\U000e0001b")
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%s: got %q", name, got)
		}
		if plain := of("a"); strings.Count(got, "\n") != strings.Count(plain, "\n") {
			t.Errorf("%s has other lines than\n%s:\n%s", name, plain, got)
		}
	}
}

func TestJSONAndYAMLHoldTheSameText(t *testing.T) {
	for text, want := range map[string]string{"<é>\n\x1b": "<é>\n\x1b", "a\u009b\u202e\U000e0001b": "a   b"} {
		var ofJSON, ofYAML string
		jsonErr := json.Unmarshal([]byte(printed(t, func(out io.Writer) error { return printJSON(out, text) })), &ofJSON)
		yamlErr := yaml.Unmarshal([]byte(printed(t, func(out io.Writer) error { return printAsYAML(out, text) })), &ofYAML)
		if ofJSON != want || ofYAML != want {
			t.Errorf("got %q (%v) and %q (%v), want %q", ofJSON, jsonErr, ofYAML, yamlErr, want)
		}
	}
}

func TestWorkThatNoNodeTakesIsShownWithTheNodesThatItMayConcern(t *testing.T) {
	var all []corev1.Node
	for _, name := range []string{"east", "west"} {
		all = append(all, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{marks.PoolLabel: "gpus"}}})
	}
	for selector, want := range map[[2]string]string{
		{marks.ClusterLabel, "east"}: "true true", {marks.ClusterLabel, "west"}: "false true",
		{marks.ClusterLabel, "eats"}: "true true", {marks.PoolLabel, "gpus"}: "false true",
	} {
		w := inventory.Workload{Pod: &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{selector[0]: selector[1]}}}}
		if got := fmt.Sprint(mayConcern(w, all[:1], all), mayConcern(w, all, all)); got != want {
			t.Errorf("%s: got %s for east and for the pool, want %s", selector, got, want)
		}
	}
}
