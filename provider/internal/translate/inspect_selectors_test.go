package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func required(terms string) string {
	return "{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}}"
}

func TestOnlyTheVirtualNodesSelectorsAreReadAndRemoved(t *testing.T) {
	const (
		east = "{key: farnode.dev/cluster, operator: In, values: [east]}"
		west = "{key: farnode.dev/cluster, operator: In, values: [west]}"
		a100 = "{key: gpu, operator: In, values: [a100]}"
	)
	term := func(requirements string) string { return "{matchExpressions: [" + requirements + "]}" }
	node := LabelsOf(eastRules().Config)
	for name, c := range map[string]struct {
		spec string
		want Selection
		left string
	}{
		"nothing": {"{nodeSelector: {type: fast}}", Selection{Matches: true}, "{nodeSelector: {type: fast}}"},
		"a selector": {
			"{nodeSelector: {farnode.dev/cluster: east, type: virtual-kubelet, gpu: a100}, tolerations: [{key: virtual-kubelet.io/provider}, {key: gpu}]}",
			Selection{true, true, "east", ""}, "{nodeSelector: {gpu: a100}, tolerations: [{key: gpu}]}",
		},
		"a pool":                                 {"{nodeSelector: {farnode.dev/pool: gpu}}", Selection{true, true, "", "gpu"}, "{}"},
		"another cluster":                        {"{nodeSelector: {farnode.dev/cluster: west}}", Selection{true, false, "west", ""}, "{}"},
		"affinity":                               {required(term(east)), Selection{true, true, "east", ""}, "{}"},
		"with more for the remote":               {required(term(east+","+a100) + "," + term(west)), Selection{true, true, "", ""}, required(term(a100))},
		"an alternative on the host is not ours": {required(term(west) + "," + term(a100)), Selection{OptedIn: true}, "{}"},
		"ruling virtual nodes out":               {required(term("{key: farnode.dev/cluster, operator: DoesNotExist}")), Selection{}, "{}"},
		"spreading over clusters": {
			"{topologySpreadConstraints: [{topologyKey: farnode.dev/cluster}, {topologyKey: zone}]}",
			Selection{Matches: true}, "{topologySpreadConstraints: [{topologyKey: zone}]}",
		},
	} {
		spec := fromYAML[corev1.PodSpec](t, c.spec)
		checkSame(t, name, node.Select(spec), c.want)
		node.strip(spec)
		checkSame(t, name, spec, fromYAML[corev1.PodSpec](t, c.left))
	}
}

func TestOnlyATolerationThatNamesTheNodesTaintOptsIn(t *testing.T) {
	for toleration, want := range map[string]bool{
		"{key: virtual-kubelet.io/provider, operator: Exists}":                  true,
		"{key: virtual-kubelet.io/provider, value: farnode, effect: NoExecute}": true,
		"{key: virtual-kubelet.io/provider, value: azure}":                      false,
		"{operator: Exists}": false,
	} {
		checkSame(t, toleration, ToleratesNode(&podWith(t, "{tolerations: ["+toleration+"]}").Spec), want)
	}
}
