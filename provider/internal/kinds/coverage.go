package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Harmless is a field that looks as if it needed translating, and does not. It covers all that lies below Path.
type Harmless struct {
	Path    Path   `json:"path"`
	Because string `json:"because"`
}

func (d *Definition) checkHarmless() error {
	for i, h := range d.Harmless {
		if h.Path.IsZero() || strings.TrimSpace(h.Because) == "" {
			return fmt.Errorf("harmless[%d] needs a path and a because", i)
		}
	}
	return nil
}

// handled returns every path at which farnode translates or refuses.
func (d *Definition) handled() []Path {
	f := d.PodFields
	paths := slices.Concat(f.NodeSelector, f.NodeSelectorKeys, f.Affinity, f.Tolerations, f.Volumes,
		f.HostNetwork, f.Containers, f.Env, f.EnvFrom, f.Resources, f.SecurityContext, f.Lifecycle, f.PodSecurityContext)
	for _, service := range d.Services {
		paths = append(paths, service.paths()...)
	}
	for _, pod := range d.Pods {
		paths = append(paths, pod.Template, pod.Spec)
	}
	for _, reference := range d.References {
		paths = append(paths, reference.Path)
	}
	for _, refusal := range d.Refuse {
		paths = append(paths, refusal.Path)
	}
	return paths
}

// Suspect is a field that looks as if it needed translating, and that no path of the definition covers.
type Suspect struct {
	// Where has [] for any item of a list.
	Where   string
	Concern Concern
}

// Suspects returns those that an object's spec sets. It goes by names and shapes alone, so that it needs no CRD.
func (d *Definition) Suspects(object map[string]any) []Suspect {
	var w walk
	root := field{name: "spec", where: "spec", value: object["spec"]}
	w.visit(root, d.covers().into(root.name))
	return w.found
}

// SuspectsIn returns those that a CRD lets an object set.
func (d *Definition) SuspectsIn(crd *CRD) []Suspect { return d.Suspects(crd.fullObject(d)) }

// An extent is how much of what lies at the end of a path the path takes care of.
type extent int

const (
	// everything is translated, refused or harmless.
	everything extent = iota
	// onlyText is for rewrites, which pass over all but strings.
	onlyText
	// onlyExposure is for what allow.exposedServices lets through as it is, with the names of any Secrets in it.
	onlyExposure
)

// A cover is a path that leads to, or through, the field that a walk has reached.
type cover struct {
	steps []step
	// taken is how many of the steps lead to that field.
	taken  int
	extent extent
}

func (c cover) hasEnded() bool { return c.taken == len(c.steps) }

// knowsField reports whether the path means the field: by its name, or as an entry of a map.
// A bare * right below spec, or in a path for rewrites, may just as well stand for a few of a struct's fields.
func (c cover) knowsField() bool {
	at := c.taken - 1
	for c.steps[at].items {
		at--
	}
	isEntry := at > 1 && c.extent == everything
	return c.steps[at].key != anyKey || isEntry
}

type covers []cover

func (d *Definition) covers() (all covers) {
	add := func(e extent, paths ...Path) {
		for _, path := range paths {
			if !path.IsZero() {
				all = append(all, cover{steps: path.steps, extent: e})
			}
		}
	}
	var exposing []Path
	for _, service := range d.Services {
		exposing = append(exposing, service.Ingress...)
	}
	add(onlyExposure, exposing...)
	add(everything, withoutEach(d.handled(), exposing)...)
	add(onlyText, slices.Concat(d.Rewrites.Images, d.Rewrites.Addresses, d.Rewrites.Resources)...)
	for _, h := range d.Harmless {
		add(everything, h.Path)
	}
	return all
}

// withoutEach takes each of some paths out of a list once, so that one which is also listed for another reason stays.
func withoutEach(list, paths []Path) []Path {
	for _, path := range paths {
		if at := slices.IndexFunc(list, func(other Path) bool { return other.text == path.text }); at >= 0 {
			list = slices.Delete(list, at, at+1)
		}
	}
	return list
}

// following returns the covers whose next step meets a condition, one step further on.
func (cs covers) following(meets func(step) bool) (inside covers) {
	for _, c := range cs {
		if !c.hasEnded() && meets(c.steps[c.taken]) {
			c.taken++
			inside = append(inside, c)
		}
	}
	return inside
}

func (cs covers) into(name string) covers {
	return cs.following(func(s step) bool { return !s.items && s.matches(name) })
}

func (cs covers) intoItems() covers { return cs.following(func(s step) bool { return s.items }) }

func (cs covers) endWith(e extent) bool {
	return slices.ContainsFunc(cs, func(c cover) bool { return c.hasEnded() && c.extent == e })
}

// pickParts reports whether the definition knows the field, and takes care of parts of it. The others are then judged one by one.
func (cs covers) pickParts() bool {
	return slices.ContainsFunc(cs, func(c cover) bool { return !c.hasEnded() && c.knowsField() })
}

// A field is a value that a walk has reached. An item of a list has the name and the parent of its list.
type field struct {
	name, parent, where string
	value               any
	isItem              bool
	// isExposing says that it lies within a way in from outside, which is refused or reported as a whole.
	isExposing bool
}

// A walk goes through an object and a definition's paths together. It changes neither, and enters nothing that is covered.
type walk struct{ found []Suspect }

func (w *walk) visit(f field, cs covers) {
	_, isText := f.value.(string)
	isRewritten := isText && cs.endWith(onlyText)
	if isRewritten || cs.endWith(everything) || f.isInert() {
		return
	}
	f.isExposing = f.isExposing || cs.endWith(onlyExposure)
	switch concern := f.concern(cs); concern {
	case noConcern:
	case Exposure:
		w.report(f, concern)
		f.isExposing = true
	default:
		w.report(f, concern)
		return
	}
	w.visitParts(f, cs)
}

func (w *walk) visitParts(f field, cs covers) {
	switch value := f.value.(type) {
	case []any:
		item, inside := f, cs.intoItems()
		item.where, item.isItem = f.where+"[]", true
		for _, item.value = range value {
			w.visit(item, inside)
		}
	case map[string]any:
		if f.holdsUsersKeys() {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			w.visit(field{name: name, parent: f.name, where: f.where + "." + name, value: value[name], isExposing: f.isExposing}, cs.into(name))
		}
	}
}

func (w *walk) report(f field, concern Concern) {
	if suspect := (Suspect{f.where, concern}); !slices.Contains(w.found, suspect) {
		w.found = append(w.found, suspect)
	}
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
