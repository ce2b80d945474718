package programs

import (
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// kubernetesVersions has one of each minor version that farnode supports.
var kubernetesVersions = []string{"1.30.3", "1.31.4", "1.32.3", "1.33.4", kubernetesVersion}

// A Release is one version of Kubernetes' own programs. Everything else in a cluster is the same for all.
type Release struct {
	// Version is such as "1.30.3", and Minor is then 30.
	Version string
	Minor   int
	// Bin is empty for the newest, whose programs are in Kubernetes.Bin.
	Bin string
}

// Release gets the programs of a minor version such as "1.30". An empty one means the newest.
func (s *Store) Release(minor string) (Release, error) {
	for _, v := range kubernetesVersions {
		release := Release{Version: v, Minor: int(version.MustParseGeneric(v).Minor())}
		asked := minor == fmt.Sprint("1.", release.Minor)
		switch {
		case v == kubernetesVersion && (asked || minor == ""):
			return release, nil
		case asked:
			prefix, err := s.Conda("kubernetes", "kubernetes-server="+v, "kubernetes-node="+v, "kubernetes-client="+v)
			release.Bin = filepath.Join(prefix, "bin")
			return release, err
		}
	}
	return Release{}, fmt.Errorf("the sandbox has no Kubernetes %q; give the first two numbers of one of %s",
		minor, strings.Join(kubernetesVersions, ", "))
}
