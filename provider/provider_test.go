package provider_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider"
	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/plugin"
)

// counter counts the readings of the catalog, each of which asks a compiled plugin for its name once.
type counter struct{ reads int }

func (c *counter) Name() string {
	c.reads++
	return "counter"
}

func (*counter) Copy(context.Context, *plugin.CopyRequest) error { return nil }

func TestRunValidatesAHandBuiltConfigAgainstOneReadingOfTheCatalog(t *testing.T) {
	for enabled, want := range map[string]string{
		"countr":  `unknown plugin "countr"; did you mean "counter"?`,
		"counter": "the remote's kubeconfig",
	} {
		p := &counter{}
		c := config.Default()
		c.NodeName = "east"
		c.Remote.Kubeconfig = filepath.Join(t.TempDir(), "absent")
		c.Compiled = []plugin.Plugin{p}
		c.EnabledPlugins = []string{enabled}
		if err := provider.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if p.reads != 1 {
			t.Errorf("the catalog was read %d times", p.reads)
		}
	}
}
