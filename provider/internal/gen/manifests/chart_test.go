package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"github.com/farnode/farnode/provider/internal/admin/rbac"
)

func TestTheChartDependsOnNoSettingThatLacksAPlaceholder(t *testing.T) {
	plan, err := defaultPlan()
	if err != nil {
		t.Fatal(err)
	}
	want, err := chart(plan)
	if err != nil {
		t.Fatal(err)
	}
	filler := randfill.NewWithSeed(1).NumElements(0, 2).SkipFieldsWithPattern(regexp.MustCompile(`^(Compiled|Overlays)$`))
	for range 20 {
		filler.Fill(&plan.Config)
		got, err := chart(plan)
		if err != nil {
			t.Fatal(err)
		}
		for name := range want {
			if difference := cmp.Diff(string(want[name]), string(got[name])); difference != "" {
				t.Fatalf("%s would keep a default whatever the values say; see setPlaceholders and rbac.RuleSet:\n%s", name, difference)
			}
		}
	}
}

func TestAPlaceholderIsPrintedAsItsExpression(t *testing.T) {
	for name, c := range map[string]struct {
		value any
		want  string
	}{
		"a whole string": {logFormatPlaceholder, `a: {{ $.Values.logFormat | quote }}`},
		"in a string":    {"in-" + namespacePlaceholder, `a: "in-{{ $.Release.Namespace }}"`},
		"a number":       {replicasPlaceholder, `a: {{ $.Values.replicas | int }}`},
		"none":           {[]any{"true", true, 2000000}, `a: ["true", true, 2000000]`},
		"in an item of an inner list": {
			[]any{map[string]any{"b": []any{map[string]any{"c": 1, "d": filePlaceholder}}}},
			"a:\n  - b:\n{{- range $file, $_ := $.Values.plugins }}\n      - c: 1\n        d: {{ $file | quote }}\n{{- end }}",
		},
	} {
		var out template
		out.yaml(map[string]any{"a": c.value})
		if got := out.text.String(); got != c.want+"\n" {
			t.Errorf("%s: got\n%swant\n%s", name, got, c.want)
		}
	}
}

func TestAConditionBecomesHelmsTestOfTheSameKeys(t *testing.T) {
	for want, when := range map[string]rbac.Condition{
		`(dig "webhook" "enabled" false $.Values.config)`:                           {Set: []rbac.Key{"webhook.enabled"}},
		`(dig "remote" "readNodes" true $.Values.config)`:                           {Set: []rbac.Key{"remote.readNodes"}},
		`(not (kindIs "map" (dig "host" "namespaceSelector" nil $.Values.config)))`: {Unset: []rbac.Key{"host.namespaceSelector"}},
	} {
		if got := strings.Join(testsOf(when), " "); got != want {
			t.Errorf("%v: got %s, want %s", when, got, want)
		}
	}
}
