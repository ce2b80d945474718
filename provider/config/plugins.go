package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

// Resolved is a Config with the plugins that were present when it was read. Its Plugins and Validate read no file,
// so all that works from one reading of the config agrees on which plugins there are.
type Resolved struct {
	Config
	Catalog *catalog.Catalog
	// Unread are those of PluginDirs that are on another machine, so that Catalog lacks their plugins.
	Unread []string
}

// Resolve reads the plugin catalog. It does not validate c.
func (c *Config) Resolve() (Resolved, error) { return c.resolveWithout(nil) }

func (c *Config) resolveWithout(isElsewhere func(dir string) bool) (Resolved, error) {
	var here, unread []string
	for _, dir := range c.PluginDirs {
		if isElsewhere != nil && isElsewhere(dir) {
			unread = append(unread, dir)
		} else {
			here = append(here, dir)
		}
	}
	present, err := catalog.Load(here, c.Compiled)
	if err != nil {
		return Resolved{}, err
	}
	r := Resolved{Config: *c, Catalog: present, Unread: unread}
	r.nameSuccessors()
	return r, nil
}

// Plugins reads the plugin catalog, and returns what [Resolved.Plugins] does.
func (c *Config) Plugins() (enabled, ignored []string, err error) {
	resolved, err := c.Resolve()
	if err != nil {
		return nil, nil, err
	}
	return resolved.Plugins()
}

// Plugins returns the names of the enabled plugins, and the names in Flyte's block that are not farnode's.
func (r *Resolved) Plugins() (enabled, ignored []string, err error) {
	known := r.Catalog.Names()
	if r.EnabledPlugins != nil {
		enabled = normalizeNames(r.EnabledPlugins)
		if len(r.Unread) > 0 {
			// Any name may be that of a plugin there.
			return enabled, nil, nil
		}
		return enabled, nil, checkPlugins("--enabled-plugins (enabledPlugins)", enabled, known, known)
	}
	if r.Tasks.TaskPlugins.EnabledPlugins == nil {
		return known, nil, nil
	}
	inFlyte := normalizeNames(r.Tasks.TaskPlugins.EnabledPlugins)
	enabled = slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		// Flyte's list knows nothing of a plugin that somebody added, so it does not switch one off.
		isListed := slices.Contains(inFlyte, name) && slices.Contains(FlytePlugins(), name)
		return r.Catalog.IsBuiltin(name) && !isListed
	})
	ignored = slices.DeleteFunc(inFlyte, func(name string) bool {
		_, isReplaced := r.Catalog.Successor(name)
		return isReplaced || slices.Contains(enabled, name)
	})
	return enabled, ignored, nil
}

// FlytePlugins returns the built-in plugins that Flyte's list can turn on, which are those of the kinds that Flyte makes.
// Any other name there is that of somebody's own plugin for Flyte, whatever farnode means by it.
func FlytePlugins() []string {
	return []string{"dask", "jobset", "mpi", "pytorch", "ray", "spark", "tensorflow"}
}

// Enabled returns the names of the enabled plugins. It is Validate that reports a name which the catalog lacks.
func (r *Resolved) Enabled() []string {
	enabled, _, _ := r.Plugins()
	return enabled
}

// RoutesFor returns the routes for a plugin, or for Pods. DefaultFor counts as a route that matches everything.
func (c *Config) RoutesFor(plugin string) []Route {
	var routes []Route
	for _, route := range append([]Route{{Plugins: c.DefaultFor}}, c.Routes...) {
		if slices.Contains(normalizeNames(route.Plugins), plugin) {
			routes = append(routes, route)
		}
	}
	return routes
}

// normalizeNames splits, lowers and sorts names, so that case, spaces and repeats do not matter.
func normalizeNames(names []string) []string {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(names, " "), ",", " ")))
	slices.Sort(words)
	return slices.Compact(words)
}

func checkPlugins(where string, names, known, enabled []string) error {
	for _, name := range normalizeNames(names) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s: unknown plugin %q; %s", where, name, spelling.Hint(name, known))
		}
		if !slices.Contains(enabled, name) {
			return fmt.Errorf("%s: plugin %q is not enabled", where, name)
		}
	}
	return nil
}
