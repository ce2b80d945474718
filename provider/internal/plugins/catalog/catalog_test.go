package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const runtimeHeader = "apiVersion: farnode.dev/v1alpha1\nkind: RuntimePlugin\n"

func definition(plugin, version string) string {
	return fmt.Sprintf(`apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: %s
resource: {group: example.com, version: %s, kind: Toy, plural: toys}
pods: [{template: spec.template}]
succeeded: status.phase == "Done"
failed: status.phase == "Broken"
statuses: {waiting: {message: "${message}"}, failed: {phase: Broken}}
`, plugin, version)
}

// added lists the plugins that are not built in, each with its form and how many definitions it has.
func added(c *Catalog) string {
	var found []string
	for _, entry := range c.Entries(c.Names()) {
		if !c.IsBuiltin(entry.Name) {
			found = append(found, fmt.Sprintf("%s:%s:%d", entry.Name, entry.Form, len(entry.Definitions)))
		}
	}
	return fmt.Sprint(found)
}

func TestWhichPluginsADirectoryHolds(t *testing.T) {
	type files = map[string]string
	toy := definition("toy", "v1")
	for _, c := range []struct {
		name  string
		files files
		want  string
	}{
		{"hidden and other files are ignored", files{".a.yaml": "?", "README.md": "?"}, "[]"},
		{"an extension may be in capitals", files{"kind.YAML": toy, "m.WASM": ""}, "[m:wasm:0 toy:kind:1]"},
		{"a file may be commented out", files{"a.yaml": "# plugin: a"}, "[]"},
		{"a file needs a kind", files{"a.yaml": "Kind: KindDefinition"}, "line 1: want a mapping with kind: KindDefinition"},
		{"a module is named after its file", files{"m.wasm": ""}, "[m:wasm:0]"},
		{"a described module runs once", files{"m.wasm": "", "a.yaml": runtimeHeader + "plugin: a\nwasm: m.wasm"}, "[a:wasm:0]"},
		{"one plugin has two versions of a kind", files{"a.yaml": toy, "b.yaml": definition("toy", "v2")}, "[toy:kind:2]"},
		{"a version is defined once", files{"a.yaml": toy, "b.yaml": toy}, "already defines toys.example.com"},
		{"a kind has one plugin", files{"a.yaml": toy, "b.yaml": definition("twin", "v2")}, "already defines toys.example.com"},
		{"a name has one form", files{"a.yaml": toy, "toy.wasm": ""}, `already a plugin named "toy"`},
		{"memory has a ceiling", files{"a.yaml": runtimeHeader + "plugin: a\nwasm: a.yaml\nmemory: 5Gi"}, "between 1Mi and 4Gi"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, text := range c.files {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			// A directory that is named twice is read once.
			present, err := Load([]string{dir, dir + "/"}, nil)
			got := fmt.Sprint(err)
			if err == nil {
				got = added(present)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestARefusedInstallLeavesTheDirectoryAsItWas(t *testing.T) {
	dir, old := t.TempDir(), definition("toy", "v1")
	if _, err := Install(Installation{Dir: dir, Name: "toy", Data: []byte(old)}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, data, want string }{
		{"toy", definition("toy", "v2"), "--force replaces it"},
		{"none", "# plugin: none", "holds only comments"},
		{"alias", old, `holds plugin "toy"`},
		{"twin", definition("twin", "v1"), "already defines"},
	} {
		_, err := Install(Installation{Dir: dir, Name: c.name, Data: []byte(c.data)})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		files, _ := os.ReadDir(dir)
		if content, _ := os.ReadFile(filepath.Join(dir, "toy.yaml")); len(files) != 1 || string(content) != old {
			t.Errorf("%s: the directory holds %v, and toy.yaml %q", c.name, files, content)
		}
	}
}
