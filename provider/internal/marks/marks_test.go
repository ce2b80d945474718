package marks

import (
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Running jobs carry these. A release that reads them differently would lose those jobs or run them again.
func TestStoredFormatsDoNotChange(t *testing.T) {
	const stored = `{"uid":"u","node":"east","intent":true,"copy":{"namespace":"n","name":"p","uid":"c"},` +
		`"references":[{"kind":"Secret","name":"s","keys":["k"]}],"grace":3600}`
	ref := Reference{Secret, "s", []string{"k"}}
	want := Record{UID: "u", Node: "east", Intent: true, Copy: Copy{"n", "p", "c"}, References: []Reference{ref}, Grace: 3600}
	host := &metav1.ObjectMeta{Name: "p", UID: "u", Annotations: map[string]string{"farnode.dev/record": stored}}
	if got := RecordOf(host); !reflect.DeepEqual(got, want) || want.String() != stored {
		t.Errorf("read %+v and wrote %s", got, want)
	}
	owner := Owner{Host: "h", Node: "east"}
	names := strings.Join([]string{owner.ID(), owner.AnchorName(), owner.ReferenceName("a", ref), SourceOf(host).SpareName()}, " ")
	if want := "5d355b52d1f2339331ae farnode-east-fn2520c65975ee7e27 s-fnbd6363f62d71f797 p-0bfe935e"; names != want {
		t.Errorf("got the names %s, want %s", names, want)
	}
}

func TestARecordOfAnotherObjectIsVoid(t *testing.T) {
	for _, text := range []string{`{"uid":"other","node":"east"}`, `{"node":"east"}`, `not JSON`} {
		if got := RecordOf(&metav1.ObjectMeta{UID: "u", Annotations: map[string]string{RecordAnnotation: text}}); got.Node != "" {
			t.Errorf("%s reads as %+v", text, got)
		}
	}
}

func TestGeneratedNamesAreValidAndApart(t *testing.T) {
	owner, seen := Owner{Host: "h", Node: "east"}, map[string]bool{}
	for _, namespace := range []string{"a", "a-b"} {
		for _, name := range []string{"b-c", "c", "a.b", "a-b", strings.Repeat("x", 36) + ".y", strings.Repeat("x", 253)} {
			got := owner.ReferenceName(namespace, Reference{Kind: Secret, Name: name})
			if seen[got] || !IsGenerated(got) || validation.IsDNS1123Label(got+"-volume") != nil {
				t.Errorf("%s/%s gives %s", namespace, name, got)
			}
			seen[got] = true
		}
	}
}
