package crds

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// ReadFiles returns, by name, the CRDs of these kinds in files and directories. Whatever else they hold is ignored.
func ReadFiles(paths []string, wanted []Kind) (map[string]*kinds.CRD, error) {
	found := map[string]*kinds.CRD{}
	for _, path := range paths {
		count := 0
		for _, file := range filesAt(path) {
			in, err := readFile(file, wanted)
			if err != nil {
				return nil, err
			}
			for _, crd := range in {
				found[crd.GetName()] = crd
				count++
			}
		}
		if count == 0 {
			return nil, fmt.Errorf("%s holds no CRD of an enabled plugin", path)
		}
	}
	return found, nil
}

// filesAt returns the manifests in a directory, or else the path itself.
func filesAt(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		if yamlfile.HasExtension(entry.Name()) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

func readFile(file string, wanted []Kind) (found []*kinds.CRD, err error) {
	data, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		return nil, err
	}
	objects, err := yamlfile.Objects(file, data)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		at := slices.IndexFunc(wanted, func(k Kind) bool { return k.Name() == object.GetName() })
		if at < 0 || object.GetKind() != kinds.CRDKind {
			continue
		}
		crd, err := kinds.ParseCRD(object.Unstructured)
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", file, object.Line, err)
		}
		if wanted[at].Among(crd.ServedVersions()) == nil {
			return nil, fmt.Errorf("%s: line %d: the CRD %s serves %v, and farnode needs %s",
				file, object.Line, crd.GetName(), crd.ServedVersions(), wanted[at][0].Resource.Version)
		}
		found = append(found, crd)
	}
	return found, nil
}
