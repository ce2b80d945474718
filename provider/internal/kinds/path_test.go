package kinds

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	var parsed map[string]any
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func mustPath(t *testing.T, text string) Path {
	t.Helper()
	path, err := ParsePath(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return path
}

func TestAPathFindsEveryValueInAStableOrder(t *testing.T) {
	sample := object(t, `
name: a
empty: null
groups: [{name: b}, null, {other: 1}, {name: c}]
roles: {worker: {name: d}, master: {name: e}}
conf: {x.a.end.k/l: f, x.b.end.m: g, xza.end.m: h, "x.c.end.two\nlines": i}`)
	for path, want := range map[string][]string{
		`name`:              {"name=a"},
		`groups[].name`:     {"groups[0].name=b", "groups[3].name=c"},
		`roles.*.name`:      {"roles.master.name=e", "roles.worker.name=d"},
		`roles.w*.name`:     {"roles.worker.name=d"},
		`conf["x.b.end.m"]`: {"conf.x.b.end.m=g"},
		`conf["x.*.end.*"]`: {"conf.x.a.end.k/l=f, tail k/l", "conf.x.b.end.m=g, tail m", "conf.x.c.end.two\nlines=i, tail two\nlines"},
		`conf["a.*"]`:       nil,
		`empty`:             nil,
		`missing.name`:      nil,
		`name.deeper`:       nil,
		`roles[]`:           nil,
		`groups.*`:          nil,
	} {
		var got []string
		for _, place := range mustPath(t, path).Find(sample) {
			line := fmt.Sprintf("%s=%v", place.Where, place.Value)
			if place.Tail != "" {
				line += ", tail " + place.Tail
			}
			got = append(got, line)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
	if found := (Path{}).Find(sample); found != nil {
		t.Errorf("a path that was left out finds %v", found)
	}
}

func TestSettingAPlaceChangesTheObject(t *testing.T) {
	got := object(t, `{list: [a, b], map: {one: c}, other: d}`)
	for _, path := range []string{"list[]", "map.*"} {
		for _, place := range mustPath(t, path).Find(got) {
			place.Set(fmt.Sprint("new-", place.Value))
		}
	}
	if diff := cmp.Diff(object(t, `{list: [new-a, new-b], map: {one: new-c}, other: d}`), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyAPathToOnePlaceHasFields(t *testing.T) {
	for path, want := range map[string][]string{
		`a.b`: {"a", "b"}, `a["b.c"]`: {"a", "b.c"}, `a[].b`: nil, `a.*`: nil, `a["b.*"]`: nil,
	} {
		if diff := cmp.Diff(want, mustPath(t, path).Fields()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}

func TestAMalformedPathIsAnError(t *testing.T) {
	for _, text := range []string{"", ".a", "a.", "a..b", "a[0]", "a[", `a[""]`, `a["b`, "a b", "a[]b", "[]"} {
		if _, err := ParsePath(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
