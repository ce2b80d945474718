package version

import (
	"strings"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

func TestAClusterOutsideTheSupportedRangeIsNamed(t *testing.T) {
	for gitVersion, want := range map[string]string{
		"v1.29.15-eks-036c24b": "is older than the 1.30 to 1.34",
		"v1.30.0-rc.1":         "",
		"v1.31.4+k3s1":         "",
		"v1.34.12-gke.1000":    "",
		"v1.35.0":              "is newer than",
		"v2.0.0":               "is newer than",
	} {
		problem, remedy := Unsupported("the host", utilversion.MustParseGeneric(gitVersion))
		if !strings.Contains(problem, want) || (problem == "") != (want == "") || (remedy == "") != (want == "") {
			t.Errorf("%s: got %q and the remedy %q, want %q", gitVersion, problem, remedy, want)
		}
	}
}
