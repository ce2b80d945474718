package crds

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// ReadFiles returns, by name, the CRDs of these kinds in files and directories. Whatever else they hold is ignored.
func ReadFiles(paths []string, wanted []Kind) (map[string]*CRD, error) {
	found := map[string]*CRD{}
	for _, path := range paths {
		files := []string{path}
		if entries, err := os.ReadDir(path); err == nil {
			files = nil
			for _, entry := range entries {
				if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
					files = append(files, filepath.Join(path, entry.Name()))
				}
			}
		}
		count := 0
		for _, file := range files {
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

func readFile(file string, wanted []Kind) (found []*CRD, err error) {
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
		if at < 0 || object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		crd, err := Parse(object.Unstructured)
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", file, object.Line, err)
		}
		if wanted[at].Among(crd.Versions()) == nil {
			return nil, fmt.Errorf("%s: line %d: the CRD %s serves %v, and farnode needs %s",
				file, object.Line, crd.GetName(), crd.Versions(), wanted[at][0].Resource.Version)
		}
		found = append(found, crd)
	}
	return found, nil
}
