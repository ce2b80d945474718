package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// Replacement is a built-in plugin that has given way to one of the user's own.
type Replacement struct {
	// BuiltIn and By are names of plugins, which may be the same.
	BuiltIn, By string
}

// addBuiltins adds the built-in plugins whose names and kinds are still free. The user's own come first,
// since a release may bring a kind that somebody has long had a definition of.
func (c *Catalog) addBuiltins(definitions []*kinds.Definition) error {
	// One version of a kind takes the whole plugin with it, so all are looked at before any is added.
	for _, d := range definitions {
		if own := c.rivalOf(d); own != nil {
			c.replaced[d.Plugin] = Replacement{BuiltIn: d.Plugin, By: own.Name}
		}
	}
	for _, d := range definitions {
		if _, gaveWay := c.replaced[d.Plugin]; gaveWay {
			continue
		}
		if err := c.add(kindEntry(BuiltIn, d)); err != nil {
			return err
		}
	}
	return nil
}

// rivalOf returns the plugin that has a definition's name, or else its kind, or nil.
func (c *Catalog) rivalOf(d *kinds.Definition) *Entry {
	if named := c.entries[d.Plugin]; named != nil {
		return named
	}
	for _, name := range c.Names() {
		if slices.ContainsFunc(c.entries[name].Definitions, func(other *kinds.Definition) bool { return isSameKind(other, d) }) {
			return c.entries[name]
		}
	}
	return nil
}

// Replacements returns the built-in plugins that have given way, in the order of their names.
func (c *Catalog) Replacements() (all []Replacement) {
	for _, name := range slices.Sorted(maps.Keys(c.replaced)) {
		all = append(all, c.replaced[name])
	}
	return all
}

// Successor returns the name of the plugin that has replaced a built-in one, if any has under another name.
func (c *Catalog) Successor(name string) (successor string, found bool) {
	r, gaveWay := c.replaced[name]
	return r.By, gaveWay && r.By != name
}

// String is a sentence for the log and for doctor.
func (r Replacement) String() string {
	return fmt.Sprintf("your plugin %q takes the place of the built-in %q", r.By, r.BuiltIn)
}
