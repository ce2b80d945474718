package render

import (
	"cmp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
)

func TestRenderingPrintsACopyOrSaysWhyNot(t *testing.T) {
	podFor := func(node string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {name: a},
  spec: {nodeSelector: {farnode.dev/cluster: ` + node + `}, containers: [{name: main, image: b}]}}`
	}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	for name, c := range map[string]struct {
		file           string
		host           config.Host
		diff           bool
		out, note, err string
	}{
		"a pod":               {file: podFor("east"), out: "namespace: ml"},
		"a diff":              {file: podFor("east"), diff: true, out: "+++ after translation"},
		"for another node":    {file: podFor("west"), out: "namespace: ml", note: `does not select node "east"`},
		"no workload":         {file: "{apiVersion: v1, kind: Secret}", note: "skipped", err: "found no pod"},
		"a refused namespace": {file: podFor("east"), host: config.Host{Namespaces: config.Patterns{"other"}}, err: "a.yaml: line 1: Pod a"},
		"unknown labels":      {file: podFor("east"), host: config.Host{NamespaceSelector: selector}, out: "namespace: ml", note: "may be refused"},
	} {
		settings := config.Default()
		settings.NodeName = "east"
		settings.Remote.Namespace = "ml"
		settings.Host = c.host
		var out, notes strings.Builder
		r := Renderer{Config: &settings, Namespace: "team", Diff: c.diff, Out: &out, Notes: &notes}
		var failure string
		if err := cmp.Or(r.File(t.Context(), "a.yaml", []byte(c.file)), r.Finish()); err != nil {
			failure = err.Error()
		}
		for _, text := range []struct{ got, want string }{{out.String(), c.out}, {notes.String(), c.note}, {failure, c.err}} {
			if !strings.Contains(text.got, text.want) || (text.got == "") != (text.want == "") {
				t.Errorf("%s: got %q, want %q", name, text.got, text.want)
			}
		}
	}
}
