package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheNameOfAReplacedPluginStandsForItsSuccessor(t *testing.T) {
	const own = `{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: mine,
  resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs},
  succeeded: "false", failed: has(status.failed), statuses: {failed: {failed: true}}}`
	for _, name := range []string{"Ray", "mine"} {
		c := Default()
		c.PluginDirs = []string{t.TempDir()}
		if err := os.WriteFile(filepath.Join(c.PluginDirs[0], "mine.yaml"), []byte(own), 0o600); err != nil {
			t.Fatal(err)
		}
		c.EnabledPlugins, c.DefaultFor = []string{name, "spark"}, []string{name}
		c.Routes, c.Overlays = []Route{{Plugins: []string{name}}}, []Overlay{{Target: Target{Plugin: name}}}
		r, err := c.Resolve()
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(r.Enabled(), len(r.RoutesFor("mine")), r.Overlays[0].Target.Covers("mine", "RayJob"), r.checkRoutes())
		if want := "[mine spark] 2 true <nil>"; got != want {
			t.Errorf("by the name %s: got %s, want %s", name, got, want)
		}
		if c.Routes[0].Plugins[0] != name || c.Overlays[0].Target.Plugin != name {
			t.Errorf("resolving has changed the config itself: %v and %v", c.Routes, c.Overlays)
		}
	}
}

func TestFlytesListTurnsOnOnlyTheKindsThatFlyteMakes(t *testing.T) {
	c := Default()
	all, _, err := c.Plugins()
	if err != nil {
		t.Fatal(err)
	}
	c.Tasks.TaskPlugins.EnabledPlugins = all
	enabled, ignored, err := c.Plugins()
	if err != nil || !slices.Equal(enabled, FlytePlugins()) || len(enabled)+len(ignored) != len(all) {
		t.Errorf("got %v, with %v ignored and the error %v; want %v", enabled, ignored, err, FlytePlugins())
	}
}
