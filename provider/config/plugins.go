package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

// Plugins returns the names of the enabled plugins, and the names in Flyte's block that are not farnode's.
func (c *Config) Plugins() (enabled, ignored []string, err error) {
	present, err := catalog.Load(c.PluginDirs, c.Compiled)
	if err != nil {
		return nil, nil, err
	}
	known, flyte := present.Names(), c.Tasks.TaskPlugins.EnabledPlugins
	switch {
	case c.EnabledPlugins != nil:
		enabled = tidy(c.EnabledPlugins)
		return enabled, nil, checkPlugins("--enabled-plugins (enabledPlugins)", enabled, known, known)
	case flyte == nil:
		return known, nil, nil
	}
	// Flyte's list knows nothing of a plugin that somebody added, so it does not switch one off.
	flyte = tidy(flyte)
	enabled = slices.DeleteFunc(slices.Clone(known), func(name string) bool { return present.IsBuiltin(name) && !slices.Contains(flyte, name) })
	return enabled, slices.DeleteFunc(flyte, func(name string) bool { return slices.Contains(known, name) }), nil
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
