package cli

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/internal/plugins/index"
)

func listing(name, version, location, content string) string {
	return fmt.Sprintf("- {name: %s, version: %s, tier: community, location: %q, sha256: %X}\n", name, version, location, sha256.Sum256([]byte(content)))
}

func TestInstallTakesOnlyWhatTheIndexPromises(t *testing.T) {
	newer, twin := toyDefinition+"# newer", strings.Replace(toyDefinition, "plugin: toy", "plugin: twin", 1)
	inNewDir(t, map[string]string{
		"served/old.yaml": toyDefinition, "served/files/new.yaml": newer, "served/twin.yaml": twin, "served/m": emptyModule,
		"served/index.yaml": indexHeader + listing("toy", "1.9.0", "old.yaml", toyDefinition) + listing("toy", "v1.10.0", "files/new.yaml", newer) +
			listing("changed", "1.0.0", "old.yaml", "other") + listing("alias", "1.0.0", "old.yaml", toyDefinition) +
			listing("twin", "1.0.0", "twin.yaml", twin) + listing("gone", "1.0.0", "gone.yaml", "") + listing("local", "1.0.0", "file:///m", "") +
			listing("module", "1.0.0", "m", emptyModule) + "- {name: ray, tier: built-in, description: \"Not a\\nTOY\"}",
	})
	server := httptest.NewServer(http.FileServer(http.Dir("served")))
	defer server.Close()
	withLogin := strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/index.yaml?token=hunter2"
	for dir, source := range map[string]string{"from-path": "served/index.yaml", "from-url": withLogin} {
		install := "plugin install --index " + source + " --plugin-dir " + dir + " "
		farnode(t, "plugin search toy --index "+source).mustHold(t, "DESCRIPTION ray - built-in Not a TOY toy v1.10.0 community - toy 1.9.0")
		farnode(t, install+"toy@1.9.0").mustHold(t, "installed toy 1.9.0 as "+dir+"/toy.yaml")
		farnode(t, install+"toy@v1.9.0").mustHold(t, "installed")
		farnode(t, install+"module").mustHold(t, dir+"/module.wasm")
		for name, want := range map[string]string{
			"toy": "--force replaces it", "toy@2.0.0": "choose from v1.10.0, 1.9.0", "tyo": `did you mean "toy"?`, "ray": "comes with farnode",
			"changed": "but the index says", "alias": `holds plugin "toy"`, "twin": "already defines toys.example.com", "gone": "gone.yaml: ", "local": "http or https",
		} {
			got := farnode(t, install+name)
			if got.mustFail(t, want); strings.Contains(got.errs, "hunter2") {
				t.Errorf("the error holds a credential: %s", got.errs)
			}
		}
		farnode(t, install+"toy --force").mustHold(t, "installed toy v1.10.0")
		files, _ := filepath.Glob(dir + "/*")
		if content, err := os.ReadFile(dir + "/toy.yaml"); string(content) != newer || len(files) != 2 {
			t.Errorf("the directory holds %v, and toy.yaml %q, %v", files, content, err)
		}
	}
}

func TestABadIndexNamesTheCause(t *testing.T) {
	good := listing("a", "1.0.0", "a.yaml", "")
	for text, want := range map[string]string{
		"plugins: []":             "kind: PluginIndex",
		indexHeader + good + good: "plugins[1] (a): this version is listed twice",
		indexHeader + listing("../a", "1.0.0", "a.yaml", ""):             "not a plugin's name",
		indexHeader + listing("a", "latest", "a.yaml", ""):               `version "latest" is not`,
		indexHeader + listing("a", "1.0.0", "", ""):                      "location is missing",
		indexHeader + strings.Replace(good, "sha256: ", "sha256: 00", 1): "64 hex digits",
		indexHeader + strings.Replace(good, "sha256", "sha265", 1):       `line 4: plugins[0]: unknown field "sha265"; did you mean "sha256"?`,
		indexHeader + strings.Replace(good, "community", "builtin", 1):   `did you mean "built-in"?`,
	} {
		inNewDir(t, map[string]string{"index.yaml": text})
		farnode(t, "plugin search --index index.yaml").mustFail(t, want)
	}
}

func TestTheShippedIndexIsCurrent(t *testing.T) {
	const shipped = "../../../examples/plugins/index.yaml"
	x, err := index.Read(t.Context(), shipped)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, l := range x.Search("") {
		if l.Tier == index.Community {
			farnode(t, "plugin install "+l.Name+" --index "+shipped+" --plugin-dir "+dir).mustHold(t, "installed")
		}
	}
	present := farnode(t, "plugin list --plugin-dir "+dir)
	for _, l := range x.Search("") {
		present.mustHold(t, " "+l.Name+" ")
	}
	if got, want := strings.Count(present.out, " true "), len(x.Search("")); got != want {
		t.Errorf("%d plugins are present, and the index lists %d", got, want)
	}
}
