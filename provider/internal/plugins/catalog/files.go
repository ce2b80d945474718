package catalog

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// wasmExtension ends the name of a WebAssembly module.
const wasmExtension = ".wasm"

func hasWasmExtension(name string) bool { return strings.EqualFold(filepath.Ext(name), wasmExtension) }

func readDirs(dirs []string) ([]Entry, error) {
	var entries []Entry
	var seen []string
	for _, dir := range dirs {
		if slices.Contains(seen, filepath.Clean(dir)) {
			continue
		}
		seen = append(seen, filepath.Clean(dir))
		found, err := readDir(dir, "")
		if err != nil {
			return nil, err
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

func readDir(dir, except string) ([]Entry, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("reading a plugin directory: %w", err)
	}
	var entries []Entry
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if !isPluginFile(file) || path == except {
			continue
		}
		found, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

func isPluginFile(file os.DirEntry) bool {
	// A mounted ConfigMap keeps its files in a hidden directory, and links to each.
	if strings.HasPrefix(file.Name(), ".") || file.IsDir() {
		return false
	}
	return yamlfile.HasExtension(file.Name()) || hasWasmExtension(file.Name())
}

// withoutDescribedModules keeps a module that a RuntimePlugin names from also running by itself.
func withoutDescribedModules(entries []Entry) []Entry {
	var described []os.FileInfo
	for _, entry := range entries {
		if entry.Form == Wasm && entry.Source != entry.Runtime.Wasm {
			if info, err := os.Stat(entry.Runtime.Wasm); err == nil {
				described = append(described, info)
			}
		}
	}
	return slices.DeleteFunc(entries, func(entry Entry) bool {
		info, err := os.Stat(entry.Source)
		return err == nil && slices.ContainsFunc(described, func(module os.FileInfo) bool { return os.SameFile(module, info) })
	})
}

// ReadFile returns the plugins in one file. Modules are large, so it only sees that one is there.
func ReadFile(path string) ([]Entry, error) {
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	if hasWasmExtension(path) {
		return []Entry{moduleEntry(path)}, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file", path)
	}
	return err
}

func isModule(data []byte) bool { return bytes.HasPrefix(data, []byte("\x00asm")) }

// parse returns the plugins that a file at path would hold if it had this content.
func parse(path string, data []byte) ([]Entry, error) {
	if hasWasmExtension(path) {
		return []Entry{moduleEntry(path)}, nil
	}
	documents, err := yamlfile.Documents(path, data)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(documents))
	for i, document := range documents {
		if entries[i], err = parseDocument(path, document); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func parseDocument(path string, document *yaml.Node) (Entry, error) {
	var header struct {
		Kind string `yaml:"kind"`
	}
	if document.Decode(&header) != nil || header.Kind == "" {
		return Entry{}, fmt.Errorf("%s: line %d: want a mapping with kind: KindDefinition or kind: RuntimePlugin", path, document.Line)
	}
	switch header.Kind {
	case "KindDefinition":
		d, err := kinds.ParseDocument(path, document)
		if err != nil {
			return Entry{}, err
		}
		return kindEntry(path, d), nil
	case "RuntimePlugin":
		return parseRuntime(path, document)
	default:
		hint := spelling.Hint(header.Kind, []string{"KindDefinition", "RuntimePlugin"})
		return Entry{}, fmt.Errorf("%s: line %d: kind %q is not a plugin; %s", path, document.Line, header.Kind, hint)
	}
}
