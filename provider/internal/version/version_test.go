package version

import "testing"

func TestATagHasOnlyWhatARegistryAllows(t *testing.T) {
	for version, want := range map[string]string{"v0.2.0": "v0.2.0", "v0.2.0+dirty": "v0.2.0-dirty", "(devel)": "dev"} {
		if got := Tag(version); got != want {
			t.Errorf("%s: got %q, want %q", version, got, want)
		}
	}
}

func TestTheLinkersReleaseBeatsTheModulesVersion(t *testing.T) {
	before := release
	t.Cleanup(func() { release = before })
	release = "v9.9.9"
	if got := String(); got != "v9.9.9" {
		t.Errorf("got %q", got)
	}
}
