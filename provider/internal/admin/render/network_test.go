package render

import (
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestRenderingShowsTheWayToTheHostsAPIForAListedAccountOnly(t *testing.T) {
	for account, want := range map[string]bool{"workflow": true, "other": false} {
		settings := config.Default()
		settings.NodeName = "east"
		settings.Network.HostAPI = []config.HostAccount{{Namespace: "team", ServiceAccount: "workflow"}}
		var out, notes strings.Builder
		r := Renderer{Config: &settings, Namespace: "team", Out: &out, Notes: &notes}
		pod := "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {serviceAccountName: " + account + ", containers: [{name: main, image: b}]}}"
		if err := r.File(t.Context(), "a.yaml", []byte(pod)); err != nil {
			t.Fatal(err)
		}
		all := out.String() + notes.String()
		for _, text := range []string{"KUBERNETES_SERVICE_HOST", "- kubernetes.default.svc.cluster.local", "path: ca.crt", "the CA are examples"} {
			if strings.Contains(all, text) != want {
				t.Errorf("%s: whether it has %q should be %t:\n%s", account, text, want, all)
			}
		}
	}
}
