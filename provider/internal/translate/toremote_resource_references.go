package translate

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// defaultAccounts names the host's default account wherever none is named, so that it is mapped
// like any other. If it maps to the remote's default, the operator is left its own choice.
func (n *renamer) defaultAccounts(d *kinds.Definition, object map[string]any) {
	if n.isOwnAccount(defaultAccount) {
		n.refuse("farnode's own account on remote %q is %q, which the operator's pods may run as; give farnode another",
			n.node(), defaultAccount)
	}
	needed := func(named bool) bool { return !named && n.account(defaultAccount) != defaultAccount }
	for _, account := range d.DefaultAccounts {
		named := setsAny(object, append([]kinds.Path{account.Path}, account.Unless...))
		if needed(named) {
			if err := unstructured.SetNestedField(object, defaultAccount, account.Path.Fields()...); err != nil {
				n.refuse("%s: %v", account.Path, err)
			}
		}
	}
	if len(d.DefaultAccounts) > 0 {
		return
	}
	for _, part := range wholeSpecs(d, object) {
		spec, err := part.decode()
		if err != nil || part.spec == nil {
			continue
		}
		if needed(spec.ServiceAccountName != "" || spec.DeprecatedServiceAccount != "") {
			part.spec["serviceAccountName"] = defaultAccount
		}
	}
}

// reference handles one name that lies outside any pod spec.
func (n *renamer) reference(ref kinds.Reference, place kinds.Place) {
	if ref.To == kinds.Object {
		n.object(ref, place)
		return
	}
	if ref.Format == kinds.NameAndKey {
		value, _ := place.Value.(string)
		if !strings.Contains(value, ":") && !slices.Contains(ref.Except, value) {
			n.refuse("%s must be written as name:key", place.Where)
		}
	}
	editNames(ref, place, func(name *string, keys ...string) { n.named(ref.To, name, keys...) })
}

// labelPathStart and labelPathEnd enclose a label's key in the syntax of the downward API.
const labelPathStart, labelPathEnd = "metadata.labels['", "']"

// editNames has edit change each name that a place holds, in the format of its reference.
func editNames(ref kinds.Reference, place kinds.Place, edit func(name *string, keys ...string)) {
	value, _ := place.Value.(string)
	if slices.Contains(ref.Except, value) {
		return
	}
	switch ref.Format {
	case kinds.InKey:
		name := place.Tail
		edit(&name)
		delete(place.Parent, place.Key)
		place.Parent[strings.TrimSuffix(place.Key, place.Tail)+name] = place.Value
	case kinds.CommaList:
		list := strings.Split(value, ",")
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
			edit(&list[i])
		}
		place.Set(strings.Join(list, ","))
	case kinds.NameAndKey:
		name, key, _ := strings.Cut(strings.TrimSpace(value), ":")
		edit(&name, key)
		place.Set(name + ":" + key)
	case kinds.FieldPath:
		if name, isLabel := strings.CutPrefix(strings.TrimSuffix(value, labelPathEnd), labelPathStart); isLabel {
			edit(&name)
			place.Set(labelPathStart + name + labelPathEnd)
		}
	default:
		var keys []string
		if key := fieldBeside(place, ref.KeyField); key != "" {
			keys = []string{key}
		}
		edit(&value, keys...)
		if place.Value != "" && value == "" {
			setOrDelete(place, nil)
		} else {
			place.Set(value)
		}
	}
}

// object handles the name of an object that farnode cannot copy. On the remote, that name may be anybody's.
func (n *renamer) object(ref kinds.Reference, place kinds.Place) {
	name, _ := place.Value.(string)
	kind := cmp.Or(fieldBeside(place, ref.KindField), ref.Kind)
	mappings := n.rules.Config.Mappings.ObjectsOf(kind)
	_, isMapped := mappings.Lookup(n.namespace, name)
	needsMapping := name != "" && !slices.Contains(ref.SharedKinds, kind)
	if isMapped || needsMapping {
		n.mapped(kinds.Target(place.Where+": "+kind), "objects", mappings, &name)
		place.Set(name)
	}
}

// fieldBeside returns "" if the definition names no field. In a free map, the key "" is the user's to set.
func fieldBeside(place kinds.Place, field string) string {
	if field == "" {
		return ""
	}
	value, _ := place.Parent[field].(string)
	return value
}
