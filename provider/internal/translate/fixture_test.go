package translate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

func eastRules() Rules {
	c := config.Default()
	c.NodeName, c.Pool, c.Remote.Namespace = "east", "gpu", "borrowed"
	return Rules{Config: &c, Owner: marks.Owner{Host: "host-uid", Node: "east"}}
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
