package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// Load reads config files over the defaults, each document over those before it. Lists with a key
// merge by it, and others are replaced. A key with no value changes nothing. Files that one names are relative to it.
func Load(files ...string) (Config, error) {
	c, _, err := load(files)
	return c, err
}

func load(files []string) (Config, *yamlfile.Layers[Config], error) {
	layers := &yamlfile.Layers[Config]{}
	for _, file := range files {
		data, err := os.ReadFile(filepath.Clean(file))
		if err != nil {
			return Config{}, nil, fmt.Errorf("cannot read the config: %w", err)
		}
		prepare := func(document map[string]any) error {
			if document["apiVersion"] != APIVersion || document["kind"] != Kind {
				return fmt.Errorf("want apiVersion: %s and kind: %s", APIVersion, Kind)
			}
			resolvePaths(document, filepath.Dir(file))
			keepEmptyLimits(document)
			return nil
		}
		if err := layers.Add(file, data, prepare); err != nil {
			return Config{}, nil, err
		}
	}
	c := Default()
	err := layers.Decode(&c)
	return c, layers, err
}

// pathFields are the fields, by section, that name a file or a directory.
var pathFields = map[string][]string{
	"host":       {"kubeconfig"},
	"remote":     {"kubeconfig"},
	"kubeletAPI": {"certFile", "keyFile", "clientCAFile"},
	"logs.keep":  {"dir"},
}

// resolvePaths makes a document's relative paths start at dir.
func resolvePaths(document map[string]any, dir string) {
	resolve := func(value any) any {
		if path, _ := value.(string); path != "" && !filepath.IsAbs(path) {
			return filepath.Join(dir, path)
		}
		return value
	}
	for section, keys := range pathFields {
		fields := document
		for name := range strings.SplitSeq(section, ".") {
			fields, _ = fields[name].(map[string]any)
		}
		for _, key := range keys {
			if fields[key] != nil {
				fields[key] = resolve(fields[key])
			}
		}
	}
	dirs, _ := document["pluginDirs"].([]any)
	for i := range dirs {
		dirs[i] = resolve(dirs[i])
	}
}
