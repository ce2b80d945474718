package index

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALocationIsRelativeToItsIndexAndShowsNoCredential(t *testing.T) {
	const server = "https://me:secret@example.com/a/index.yaml?token=secret"
	for _, c := range []struct{ index, location, want string }{
		{"a/index.yaml", "b.yaml", "a/b.yaml"},
		{"a/index.yaml", "/b.yaml", "/b.yaml"},
		{"a/index.yaml", server, "https://example.com/a/index.yaml"},
		{server, "b.yaml", "https://example.com/a/b.yaml"},
		{server, "/b.yaml", "https://example.com/b.yaml"},
		{server, "file:///b.yaml", ""},
	} {
		source, err := locate(c.index)
		if err != nil {
			t.Fatal(err)
		}
		got, err := source.resolve(c.location)
		if got.String() != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s in %s: got %q and %v, want %q", c.location, c.index, got, err, c.want)
		}
	}
}

func TestFindTakesTheNewestVersionUnlessOneIsPinned(t *testing.T) {
	text := "apiVersion: farnode.dev/v1alpha1\nkind: PluginIndex\nplugins:\n"
	for _, version := range []string{"1.9.0", "v1.10.0", "1.10.0-rc.1"} {
		text += fmt.Sprintf("- {name: toy, version: %s, tier: community, location: a, sha256: %s}\n", version, strings.Repeat("a", 64))
	}
	file := filepath.Join(t.TempDir(), "index.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	x, err := Read(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	for wanted, want := range map[string]string{
		"toy":        "v1.10.0 <nil>",
		"toy@v1.9.0": "1.9.0 <nil>",
		"toy@2.0.0":  "choose from v1.10.0, 1.10.0-rc.1, 1.9.0",
		"tyo":        `did you mean "toy"?`,
	} {
		listing, err := x.Find(wanted)
		if got := fmt.Sprintf("%s %v", listing.Version, err); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s, want %s", wanted, got, want)
		}
	}
}
