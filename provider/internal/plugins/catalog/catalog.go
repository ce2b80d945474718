// Package catalog is the one registry of plugins: built-in kinds, the files in plugin directories,
// and what is compiled in. It starts nothing.
package catalog

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/plugin"
)

// Form is how a plugin is provided.
type Form string

// The forms.
const (
	Kind     Form = "kind"
	Compiled Form = "compiled"
	Wasm     Form = "wasm"
	Sidecar  Form = "grpc"
)

// The sources that are not files.
const (
	BuiltIn    = "built-in"
	CompiledIn = "this program"
)

// Entry is one plugin. Its Form says which of the last three fields is set.
type Entry struct {
	Name string
	Form Form
	// Source is a file, BuiltIn or CompiledIn.
	Source string
	// Files are all that hold its kind definitions, unless it is built in.
	Files []string

	Definitions []*kinds.Definition
	Compiled    plugin.Plugin
	Runtime     *Runtime
}

// Catalog is all the plugins that are present.
type Catalog struct {
	entries map[string]*Entry
	// replaced has the built-in plugins that are not among the entries, by name.
	replaced map[string]Replacement
}

// Load finds the built-in kinds, the plugins in dirs, and the compiled ones.
func Load(dirs []string, compiled []plugin.Plugin) (*Catalog, error) {
	inDirs, err := readDirs(dirs)
	if err != nil {
		return nil, err
	}
	return assemble(compiled, inDirs)
}

func assemble(compiled []plugin.Plugin, inDirs []Entry) (*Catalog, error) {
	builtin, err := kinds.Builtin()
	if err != nil {
		return nil, err
	}
	var found []Entry
	for _, p := range compiled {
		if p == nil {
			return nil, errors.New("a compiled plugin is nil")
		}
		found = append(found, Entry{Name: p.Name(), Form: Compiled, Source: CompiledIn, Compiled: p})
	}
	c := &Catalog{entries: map[string]*Entry{}, replaced: map[string]Replacement{}}
	for _, entry := range append(found, withoutDescribedModules(inDirs)...) {
		if err := c.add(entry); err != nil {
			return nil, err
		}
	}
	if err := c.addBuiltins(builtin); err != nil {
		return nil, err
	}
	return c, nil
}

func kindEntry(source string, d *kinds.Definition) Entry {
	entry := Entry{Name: d.Plugin, Form: Kind, Source: source, Definitions: []*kinds.Definition{d}}
	if source != BuiltIn {
		entry.Files = []string{source}
	}
	return entry
}

var nameSyntax = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName says why a plugin cannot have a name.
func CheckName(name string) error {
	if !nameSyntax.MatchString(name) {
		return fmt.Errorf("%q is not a plugin's name; use up to 63 lower-case letters, digits and dashes", name)
	}
	if name == kinds.PlainPod.Plugin {
		return fmt.Errorf("the name %q stands for plain pods; choose another", name)
	}
	return nil
}

// add adds a plugin, unless its name or one of its kinds is taken.
func (c *Catalog) add(entry Entry) error {
	if err := CheckName(entry.Name); err != nil {
		return fmt.Errorf("%s: %w", entry.Source, err)
	}
	other := c.entries[entry.Name]
	if other != nil && !other.canAbsorb(entry) {
		return fmt.Errorf("%s: there is already a plugin named %q (%s)", entry.Source, entry.Name, other.Source)
	}
	for _, d := range entry.Definitions {
		if err := c.checkKindIsFree(d); err != nil {
			return fmt.Errorf("%s: %w", entry.Source, err)
		}
	}
	if other != nil {
		other.Definitions = append(other.Definitions, entry.Definitions...)
		other.Files = append(other.Files, entry.Files...)
	} else {
		c.entries[entry.Name] = &entry
	}
	return nil
}

// canAbsorb reports whether two entries of one name are one plugin with several kinds.
func (e *Entry) canAbsorb(other Entry) bool { return e.Form == Kind && other.Form == Kind }

// checkKindIsFree keeps two plugins from both forwarding one object.
func (c *Catalog) checkKindIsFree(d *kinds.Definition) error {
	if d.Resource.Group == "" {
		return errors.New("resource needs a group: a kind definition describes a custom resource")
	}
	for _, entry := range c.entries {
		for _, other := range entry.Definitions {
			if conflict(other, d) {
				return fmt.Errorf("plugin %q (%s) already defines %s", entry.Name, entry.Source, other.Resource)
			}
		}
	}
	return nil
}

// conflict reports whether two definitions cover the same objects. One plugin may know several versions of a kind.
func conflict(a, b *kinds.Definition) bool {
	versionsOfOnePlugin := a.Plugin == b.Plugin && a.Resource.Version != b.Resource.Version
	return isSameKind(a, b) && !versionsOfOnePlugin
}

func isSameKind(a, b *kinds.Definition) bool {
	return a.Resource.String() == b.Resource.String() || a.Resource.GVK().GroupKind() == b.Resource.GVK().GroupKind()
}

// Names returns the names of all plugins, sorted.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.entries)) }

// IsBuiltin reports whether a plugin is one of the kinds that farnode ships.
func (c *Catalog) IsBuiltin(name string) bool {
	return c.entries[name] != nil && c.entries[name].Source == BuiltIn
}

// Entries returns the enabled plugins, in the order of their names.
func (c *Catalog) Entries(enabled []string) []Entry {
	var entries []Entry
	for _, name := range c.Names() {
		if slices.Contains(enabled, name) {
			entries = append(entries, *c.entries[name])
		}
	}
	return entries
}

// Definitions returns the kinds of the enabled plugins. Versions of one kind are in the order of their files.
func (c *Catalog) Definitions(enabled []string) []*kinds.Definition {
	var definitions []*kinds.Definition
	for _, entry := range c.Entries(enabled) {
		definitions = append(definitions, entry.Definitions...)
	}
	return definitions
}
