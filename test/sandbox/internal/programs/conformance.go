package programs

import (
	"os"
	"path/filepath"
)

// Conformance pins Kubernetes' own end-to-end suite, ginkgo, and the programs in the suite's images.
var Conformance = Tool{Name: "conformance", Module: "k8s.io/kubernetes"}

// BuildConformance returns a directory with those programs. The suite is conformance.test, since ginkgo wants that ending.
func (s *Store) BuildConformance() (string, error) {
	dir := s.toolDir(Conformance)
	sources, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return "", err
	}
	var inputs []string
	for _, file := range append(sources, filepath.Join(dir, "go.mod")) {
		text, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		inputs = append(inputs, string(text))
	}
	return s.Cached(Conformance.Name+"-"+Digest(inputs...), "building Kubernetes' end-to-end suite", func(bin string) error {
		if _, err := s.output(goCommand(dir, "build", "-o", bin+"/", "-ldflags=-s -w", "-gcflags=all=-N -l -dwarf=false", "tool")); err != nil {
			return err
		}
		return os.Rename(filepath.Join(bin, "conformance"), filepath.Join(bin, "conformance.test"))
	})
}
