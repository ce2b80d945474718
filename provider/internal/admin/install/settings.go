package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/plugin"
)

// The ConfigMap holds the config under ConfigKey, and each file of pluginDir behind PluginPrefix.
const (
	ConfigKey    = "config.yaml"
	pluginDir    = "plugins"
	PluginPrefix = pluginDir + "."
)

// pathOf returns where a key of the ConfigMap is in the config's directory.
func pathOf(key string) string {
	if name, isPlugin := strings.CutPrefix(key, PluginPrefix); isPlugin {
		return pluginDir + "/" + name
	}
	return key
}

// Settings are a node's config, and the files in which its pods get it.
type Settings struct {
	Config config.Config
	// Definitions are the kinds of the enabled plugins.
	Definitions []*kinds.Definition
	// Known are those of all plugins, which may have been enabled once.
	Known []*kinds.Definition
	// Replacements are the built-in plugins that have given way to the user's own.
	Replacements []catalog.Replacement
	// Files are the data of the ConfigMap.
	Files map[string]string
	// MountedDirs are the plugin directories that only the pods have.
	MountedDirs []string
}

// NewSettings takes a checked config, and the kind definitions in its plugin directories.
func NewSettings(r config.Resolved) (Settings, error) {
	c := r.Config
	if !kubeletCanProbe(c.MetricsAddress) {
		return Settings{}, errors.New("metricsAddress must be like :8080, since the pods' probes use it")
	}
	s := SettingsWithoutFiles(r)
	s.Files = map[string]string{}
	for _, entry := range r.Catalog.Entries(r.Catalog.Names()) {
		if err := s.addPlugin(entry); err != nil {
			return s, err
		}
	}
	c = s.storedConfig()
	if len(s.Files) > 0 {
		c.PluginDirs = append(c.PluginDirs, pluginDir)
	}
	text, err := withoutDefaults(c)
	s.Files[ConfigKey] = text
	return s, err
}

// storedConfig leaves out what the pod's arguments say, and the plugin directories of this machine.
func (s Settings) storedConfig() config.Config {
	c := s.Config
	c.NodeName, c.Host.Kubeconfig, c.Remote.Kubeconfig = "", "", ""
	c.PluginDirs = slices.Clone(s.MountedDirs)
	return c
}

// Values returns, as JSON by key, each setting that differs from its default.
func (s Settings) Values() (map[string]string, error) {
	fields, err := fieldsWithoutDefaults(s.storedConfig())
	values := map[string]string{}
	flatten(fields, "", values)
	return values, err
}

func flatten(fields map[string]any, prefix string, into map[string]string) {
	for key, value := range fields {
		if section, _ := value.(map[string]any); len(section) > 0 {
			flatten(section, prefix+key+".", into)
			continue
		}
		text, _ := json.Marshal(value) // What was decoded always encodes.
		into[prefix+key] = string(text)
	}
}

func kubeletCanProbe(address string) bool {
	return address != "" && !strings.HasPrefix(address, "127.") && !strings.HasPrefix(address, "localhost:")
}

func (s Settings) addPlugin(entry catalog.Entry) error {
	files := entry.Files
	switch entry.Form {
	case catalog.Wasm:
		return fmt.Errorf("%s is a runtime plugin with a module, which is too large for a ConfigMap; "+
			"mount its directory with --pod-values, and give --plugin-dir the path of the mount", entry.Source)
	case catalog.Sidecar:
		files = []string{entry.Source}
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		key := PluginPrefix + filepath.Base(file)
		if problems := validation.IsConfigMapKey(key); len(problems) > 0 {
			return fmt.Errorf("%s cannot go in a ConfigMap under that name; use letters, digits, dots and dashes", file)
		}
		if !utf8.Valid(data) {
			return fmt.Errorf("%s cannot go in a ConfigMap as it is; save it as UTF-8", file)
		}
		if other, taken := s.Files[key]; taken && other != string(data) {
			return fmt.Errorf("two plugin directories have a file named %s; rename one", filepath.Base(file))
		}
		s.Files[key] = string(data)
	}
	return nil
}

// withoutDefaults leaves the defaults to the release that runs, so that an upgrade gets its own.
func withoutDefaults(c config.Config) (string, error) {
	have, err := fieldsWithoutDefaults(c)
	if err != nil {
		return "", err
	}
	have["apiVersion"], have["kind"] = config.APIVersion, config.Kind
	data, err := yaml.Marshal(have)
	return string(data), err
}

func fieldsWithoutDefaults(c config.Config) (map[string]any, error) {
	have, err := fieldsOf(c)
	if err != nil {
		return nil, err
	}
	usual, err := fieldsOf(config.Default())
	dropEqual(have, usual)
	return have, err
}

func fieldsOf(c config.Config) (fields map[string]any, err error) {
	data, err := json.Marshal(c)
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	return fields, err
}

func dropEqual(have, usual map[string]any) {
	for key, value := range usual {
		if reflect.DeepEqual(have[key], value) {
			delete(have, key)
		} else if section, ok := value.(map[string]any); ok {
			dropEqual(have[key].(map[string]any), section)
		}
	}
}

// Unpack writes the files of a ConfigMap into dir as a pod sees them, and returns the config file's path.
func Unpack(files map[string]string, dir string) (string, error) {
	err := os.Mkdir(filepath.Join(dir, pluginDir), 0o700)
	for key, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, pathOf(key)), []byte(text), 0o600))
	}
	return filepath.Join(dir, ConfigKey), err
}

// readSettings reads what a ConfigMap holds.
func readSettings(node string, files map[string]string, compiled []plugin.Plugin) (Settings, error) {
	dir, err := os.MkdirTemp("", "farnode-")
	if err != nil {
		return Settings{}, err
	}
	defer os.RemoveAll(dir)
	file, err := Unpack(files, dir)
	if err != nil {
		return Settings{}, err
	}
	c, err := config.Load(file)
	if err != nil {
		return Settings{Files: files}, errors.New(strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""))
	}
	c.NodeName = node
	c.Compiled = compiled
	isStored := func(d string) bool { return d == filepath.Join(dir, pluginDir) }
	mounted := slices.DeleteFunc(slices.Clone(c.PluginDirs), isStored)
	c.PluginDirs = slices.DeleteFunc(c.PluginDirs, func(d string) bool { return !isStored(d) })
	resolved, err := c.Resolve()
	if err != nil {
		return Settings{Files: files}, err
	}
	s := SettingsWithoutFiles(resolved)
	s.Config.PluginDirs = nil
	s.Files, s.MountedDirs = files, mounted
	return s, nil
}

// SettingsWithoutFiles returns the settings of a farnode that runs outside the host.
func SettingsWithoutFiles(r config.Resolved) Settings {
	// An installed config may name plugins that only its own image has, so it is not validated.
	return Settings{
		Config: r.Config, Definitions: r.Catalog.Definitions(r.Enabled()), Known: r.Catalog.Definitions(r.Catalog.Names()),
		Replacements: r.Catalog.Replacements(), MountedDirs: r.Unread,
	}
}
