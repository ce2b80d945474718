package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/spelling"
)

// Plugins returns the names of the enabled plugins, and the names in Flyte's block that are not farnode's.
func (c *Config) Plugins() (enabled, ignored []string, err error) {
	known, err := knownPlugins()
	if err != nil {
		return nil, nil, err
	}
	flyte := c.Tasks.TaskPlugins.EnabledPlugins
	switch {
	case c.EnabledPlugins != nil:
		enabled = tidy(c.EnabledPlugins)
		return enabled, nil, checkPlugins("--enabled-plugins (enabledPlugins)", enabled, known, known)
	case flyte == nil:
		return known, nil, nil
	}
	for _, name := range tidy(flyte) {
		if slices.Contains(known, name) {
			enabled = append(enabled, name)
		} else {
			ignored = append(ignored, name)
		}
	}
	return enabled, ignored, nil
}

// RoutesFor returns the routes for a plugin, or for Pods. DefaultFor counts as a route that matches everything.
func (c *Config) RoutesFor(plugin string) []Route {
	var routes []Route
	for _, route := range append([]Route{{Plugins: c.DefaultFor}}, c.Routes...) {
		if slices.Contains(tidy(route.Plugins), plugin) {
			routes = append(routes, route)
		}
	}
	return routes
}

func knownPlugins() ([]string, error) {
	definitions, err := kinds.Builtin()
	var names []string
	for _, d := range definitions {
		names = append(names, d.Plugin)
	}
	return tidy(names), err
}

// tidy makes case, spaces and repeats not matter.
func tidy(names []string) []string {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(names, " "), ",", " ")))
	slices.Sort(words)
	return slices.Compact(words)
}

func checkPlugins(where string, names, known, enabled []string) error {
	for _, name := range tidy(names) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s: unknown plugin %q; %s", where, name, spelling.Hint(name, known))
		}
		if !slices.Contains(enabled, name) {
			return fmt.Errorf("%s: plugin %q is not enabled", where, name)
		}
	}
	return nil
}
