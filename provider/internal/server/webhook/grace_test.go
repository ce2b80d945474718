package webhook

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestANewPodGetsTheOutageGraceUnlessItChoseItsOwn(t *testing.T) {
	pod := func(annotations, selector string, seconds int) string {
		return fmt.Sprintf(`{metadata: {%s}, spec: {%s tolerations: [{key: spot, operator: Exists},
			{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: %d, newer: kept}]}}`, annotations, selector, seconds)
	}
	const marked, routed = `annotations: {farnode.dev/outage-grace: "3600"}`, "nodeSelector: {farnode.dev/cluster: east},"
	for name, c := range map[string]struct{ path, object, want string }{
		"one that selects the node": {gracePath, pod("", "", 300), pod(marked, "", 3600)},
		"a routed one":              {"/", pod("", "", 300), pod(marked, routed, 3600)},
		"its own choice":            {"/", pod("", "", 60), pod("", routed, 60)},
	} {
		var got, want map[string]any
		check(t, yaml.Unmarshal([]byte(c.object), &got))
		check(t, yaml.Unmarshal([]byte(c.want), &want))
		check(t, testMutator.mutate(c.path, podResource, got))
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
