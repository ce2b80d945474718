package config

import (
	"slices"
	"strings"
)

// nameSuccessors lets the name of a built-in plugin stand for the user's own that has replaced it.
// It changes no list in place, since the Config that r was made from shares them.
func (r *Resolved) nameSuccessors() {
	r.EnabledPlugins, r.DefaultFor = r.successorsOf(r.EnabledPlugins), r.successorsOf(r.DefaultFor)
	r.Routes, r.Overlays = slices.Clone(r.Routes), slices.Clone(r.Overlays)
	for i := range r.Routes {
		r.Routes[i].Plugins = r.successorsOf(r.Routes[i].Plugins)
	}
	for i := range r.Overlays {
		target := &r.Overlays[i].Target
		if successor, found := r.Catalog.Successor(strings.ToLower(target.Plugin)); found {
			target.Plugin = successor
		}
	}
}

// successorsOf returns a list that names no replaced plugin as it is.
func (r *Resolved) successorsOf(names []string) []string {
	current, changed := normalizeNames(names), false
	for i, name := range current {
		if successor, found := r.Catalog.Successor(name); found {
			current[i], changed = successor, true
		}
	}
	if !changed {
		return names
	}
	return normalizeNames(current)
}
