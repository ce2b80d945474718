package render

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestRenderingShowsTheTwinsOfClaims(t *testing.T) {
	claim := func(name, spec string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {" + spec + "}}"
	}
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeSelector: {farnode.dev/cluster: east},
  containers: [{name: main, image: b}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`
	for file, want := range map[string]string{
		pod:                                     "claimName: data-fn",
		claim("data", "storageClassName: fast"): "storageClassName: ssd",
		claim("data", "volumeName: disk"):       "moves no data",
		claim("mapped", ""):                     "gets no twin",
	} {
		settings := config.Default()
		settings.NodeName, settings.Volumes.Provision = "east", true
		settings.Mappings.Claims = config.Map{{Name: "mapped"}}
		settings.Mappings.StorageClasses = config.Map{{Name: "fast", Remote: new("ssd")}}
		var out strings.Builder
		r := Renderer{Config: &settings, Namespace: "team", Out: &out, Notes: &out}
		err := cmp.Or(r.File(t.Context(), "a.yaml", []byte(file)), r.Finish())
		if got := fmt.Sprint(out.String(), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}
