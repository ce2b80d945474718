package rbac

import (
	"reflect"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/config"
)

// RuleSet is some rules, and the configs that need them. The condition is data and not code,
// so that the chart's generator can write it as a Helm template.
type RuleSet struct {
	Rules []Rule
	When  Condition
	// OnlyIn, if it is not nil, may narrow the rules from the whole cluster to some namespaces.
	OnlyIn *NamespaceList
}

// Condition holds if each key in Set is set, and none in Unset is. The zero Condition always holds.
type Condition struct{ Set, Unset []Key }

// NamespaceList is a key that lists namespaces. It counts only if its condition holds and it lists each by name.
type NamespaceList struct {
	Key  Key
	When Condition
}

// PatternCharacters make an entry of a NamespaceList a pattern, in which no Role can be made.
const PatternCharacters = `*?[\`

// Key is a place in the config file, such as "webhook.enabled". It is set unless it is false, empty or left out.
// It must not be a whole section, such as "webhook".
type Key string

// Field returns the key's field in a config. It panics if there is none, as that is a slip in this package.
func (k Key) Field(c *config.Config) reflect.Value { return c.Field(string(k)) }

// IsSet reports whether a config sets the key.
func (k Key) IsSet(c *config.Config) bool {
	field := k.Field(c)
	if field.Kind() == reflect.Slice || field.Kind() == reflect.Map {
		return field.Len() > 0
	}
	return !field.IsZero()
}

func (when Condition) holds(c *config.Config) bool {
	isSet := func(k Key) bool { return k.IsSet(c) }
	isUnset := func(k Key) bool { return !k.IsSet(c) }
	return !slices.ContainsFunc(when.Set, isUnset) && !slices.ContainsFunc(when.Unset, isSet)
}

// names returns nil if the list does not count.
func (l *NamespaceList) names(c *config.Config) (names []string) {
	if l == nil || !l.When.holds(c) {
		return nil
	}
	for _, entry := range l.Key.Field(c).Seq2() {
		if strings.ContainsAny(entry.String(), PatternCharacters) {
			return nil
		}
		names = append(names, entry.String())
	}
	return names
}

// neededBy returns those of the set's rules that a config needs, where it needs them.
func (s RuleSet) neededBy(c *config.Config) []Rule {
	if !s.When.holds(c) {
		return nil
	}
	if namespaces := s.OnlyIn.names(c); namespaces != nil {
		return inEach(namespaces, s.Rules)
	}
	return s.Rules
}
