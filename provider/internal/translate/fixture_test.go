package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func eastRules() Rules {
	c := config.Default()
	c.NodeName, c.Pool, c.Remote.Namespace = "east", "gpu", "borrowed"
	return Rules{Config: &c, Owner: marks.Owner{Host: "host-uid", Node: "east"}, SealKey: "key"}
}

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func podWith(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	return fromYAML[corev1.Pod](t, fmt.Sprintf("{metadata: {name: p, namespace: team, uid: u}, spec: %s}", spec))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checkSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("%s: got\n%s\nwant\n%s", what, must(yaml.Marshal(got)), must(yaml.Marshal(want)))
	}
}

func builtinKind(plugin string) *kinds.Definition {
	all := must(kinds.Builtin())
	return all[slices.IndexFunc(all, func(d *kinds.Definition) bool { return d.Plugin == plugin })]
}

func payloadWith(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	const header = "apiVersion: example.com/v1, kind: Job, metadata: {name: j, namespace: team}"
	return Payload(fromYAML[unstructured.Unstructured](t, "{"+header+", spec: "+spec+"}"))
}

// objectFrom decodes as a client does, with whole numbers as int64.
func objectFrom(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(must(yaml.YAMLToJSON([]byte(text))), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

// checkRefusal wants no error if want is empty, and otherwise a refusal that holds that text.
func checkRefusal(t *testing.T, what string, err error, want string) {
	t.Helper()
	if want == "" && err == nil {
		return
	}
	refusedSo := fault.IsTerminal(err) && strings.Contains(err.Error(), want)
	if want == "" || !refusedSo {
		t.Errorf("%s: got %v, want the refusal %q", what, err, want)
	}
}
