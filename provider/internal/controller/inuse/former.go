package inuse

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// FormerNamespaces returns those on record that hold work which this config would not send there.
func FormerNamespaces(stored marks.InUse, remote config.Remote) []marks.NamespaceInUse {
	return slices.DeleteFunc(slices.Clone(stored.Namespaces), func(n marks.NamespaceInUse) bool {
		if n.Shared || remote.Namespace != "" {
			return n.Name == remote.Namespace
		}
		return isConfigured(remote, n.Name)
	})
}

// isConfigured reports whether the config sends any work to a remote namespace.
func isConfigured(remote config.Remote, name string) bool {
	scopes := remote.Scopes()
	return scopes[0] == metav1.NamespaceAll || slices.Contains(scopes, name)
}

// backupOf keeps small what is written every second. The kinds are found again from the namespaces' resources.
// A config that leads to every namespace may use thousands, and so keeps only those that it would not find by itself.
func backupOf(inUse marks.InUse, remote config.Remote) marks.InUse {
	if remote.Scopes()[0] == metav1.NamespaceAll {
		return marks.InUse{Namespaces: FormerNamespaces(inUse, remote)}
	}
	return marks.InUse{Namespaces: inUse.Namespaces}
}

// Kinds are the kind definitions of one term.
type Kinds struct {
	Enabled []*kinds.Definition
	// TurnedOff are those of plugins that the config has dropped while they have work.
	TurnedOff []*kinds.Definition
	// present are all that the plugin catalog has.
	present []*kinds.Definition
}

// KindsFor returns the definitions for a term. One whose file has gone comes from the record.
// err names one that cannot be read from there, and the rest is good all the same.
func KindsFor(stored marks.InUse, enabled, present []*kinds.Definition) (k Kinds, err error) {
	k = Kinds{Enabled: enabled, present: present}
	for _, kind := range stored.Kinds {
		if len(ofResource(enabled, kind.Resource)) > 0 {
			continue
		}
		definitions, recallErr := kinds.Recall(kind.Resource, kind.Definition, present)
		if recallErr != nil {
			err = fmt.Errorf("the Node's annotation %s: %w", marks.InUseAnnotation, recallErr)
		}
		for _, d := range definitions {
			if !slices.Contains(k.TurnedOff, d) {
				k.TurnedOff = append(k.TurnedOff, d)
			}
		}
	}
	return k, err
}

// Followed returns all that the term watches.
func (k Kinds) Followed() []*kinds.Definition { return slices.Concat(k.Enabled, k.TurnedOff) }

// unfollowed returns the catalog's definitions of those resources that the term does not watch.
func (k Kinds) unfollowed(resources []string) (definitions []*kinds.Definition) {
	for _, resource := range resources {
		if len(ofResource(k.Followed(), resource)) == 0 {
			definitions = append(definitions, ofResource(k.present, resource)...)
		}
	}
	return definitions
}

// toStore returns the record of the kinds that were sent, and of those that were found to have copies.
func (k Kinds) toStore(sent, found sets.Set[string]) (stored []marks.KindInUse) {
	for _, d := range slices.Concat(k.Followed(), k.unfollowed(sets.List(found))) {
		if sent.Has(d.Resource.String()) {
			stored = append(stored, marks.KindInUse{Plugin: d.Plugin, Resource: d.Resource.String(), Definition: d.Text()})
		}
	}
	return stored
}

func ofResource(definitions []*kinds.Definition, resource string) []*kinds.Definition {
	return slices.DeleteFunc(slices.Clone(definitions), func(d *kinds.Definition) bool { return d.Resource.String() != resource })
}
