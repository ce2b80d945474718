package version

import (
	"fmt"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// The minor versions of Kubernetes 1 that farnode supports, as host and as remote in any pair. make test-versions runs each.
// The oldest is also in the chart's kubeVersion, and decides translate/inspect_newerfields.txt.
const oldestMinor, newestMinor = 30, 34

// Unsupported says what is wrong with the Kubernetes of a cluster, and what to do. cluster is "the host" or "the remote".
// Both results are empty for a supported version.
func Unsupported(cluster string, found *utilversion.Version) (problem, remedy string) {
	describe := func(relation string) string {
		return fmt.Sprintf("%s has Kubernetes v%s, which is %s than the 1.%d to 1.%d that farnode supports",
			cluster, found, relation, oldestMinor, newestMinor)
	}
	switch {
	case found.LessThan(utilversion.MajorMinor(1, oldestMinor)):
		return describe("older"), "upgrade " + cluster
	case found.AtLeast(utilversion.MajorMinor(1, newestMinor+1)):
		return describe("newer"), "use a release of farnode that supports it, or try your workloads before you rely on it"
	default:
		return "", ""
	}
}
