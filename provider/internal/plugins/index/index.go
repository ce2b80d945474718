// Package index reads lists of plugins that can be installed, and fetches from them.
package index

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// Tier says who looks after a plugin.
type Tier string

// The tiers.
const (
	BuiltIn   Tier = "built-in"
	Community Tier = "community"
)

// Listing is one version of one plugin. A built-in one needs only its name and tier.
type Listing struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Tier        Tier   `json:"tier"`
	Description string `json:"description"`
	// Location is a URL, or a path that is relative to the index.
	Location string `json:"location"`
	SHA256   string `json:"sha256"`
}

// Index is the listings of one file, by name, and newest first.
type Index struct {
	source   location
	listings []Listing
}

// Read reads the index at a path or URL.
func Read(ctx context.Context, where string) (*Index, error) {
	source, err := locate(where)
	if err != nil {
		return nil, err
	}
	data, err := source.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read the index: %w", err)
	}
	documents, err := yamlfile.Documents(source.String(), data)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, fmt.Errorf("%s holds only comments; want a PluginIndex", source)
	}
	x := &Index{source: source}
	for _, document := range documents {
		if err := x.addDocument(document); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(x.listings, func(a, b Listing) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), compareVersions(b.Version, a.Version))
	})
	return x, nil
}

func (x *Index) addDocument(document *yaml.Node) error {
	var file struct {
		APIVersion string    `json:"apiVersion"`
		Kind       string    `json:"kind"`
		Plugins    []Listing `json:"plugins"`
	}
	if err := yamlfile.DecodeDocument(x.source.String(), document, &file); err != nil {
		return err
	}
	if file.APIVersion != "farnode.dev/v1alpha1" || file.Kind != "PluginIndex" {
		return fmt.Errorf("%s: line %d: want apiVersion: farnode.dev/v1alpha1 and kind: PluginIndex", x.source, document.Line)
	}
	for i, l := range file.Plugins {
		if err := x.add(l); err != nil {
			return fmt.Errorf("%s: plugins[%d] (%s): %w", x.source, i, l.Name, err)
		}
	}
	return nil
}

func (x *Index) add(l Listing) error {
	l.SHA256 = strings.TrimPrefix(strings.ToLower(l.SHA256), "sha256:")
	if err := cmp.Or(catalog.CheckName(l.Name), l.check()); err != nil {
		return err
	}
	sameVersion := func(other Listing) bool {
		return other.Name == l.Name && compareVersions(other.Version, l.Version) == 0
	}
	if slices.ContainsFunc(x.listings, sameVersion) {
		return errors.New("this version is listed twice")
	}
	x.listings = append(x.listings, l)
	return nil
}

func (l Listing) check() error {
	_, versionErr := version.ParseSemantic(l.Version)
	digest, digestErr := hex.DecodeString(l.SHA256)
	switch {
	case l.Tier == BuiltIn:
		return nil
	case l.Tier != Community:
		return fmt.Errorf("unknown tier %q; %s", l.Tier, spelling.Hint(string(l.Tier), []string{string(BuiltIn), string(Community)}))
	case versionErr != nil:
		return fmt.Errorf("version %q is not one such as 1.2.0", l.Version)
	case l.Location == "":
		return errors.New("location is missing")
	case digestErr != nil || len(digest) != sha256.Size:
		return errors.New("sha256 must be 64 hex digits")
	}
	return nil
}

func compareVersions(a, b string) int {
	if parsed, err := version.ParseSemantic(a); err == nil {
		if order, err := parsed.Compare(b); err == nil {
			return order
		}
	}
	return cmp.Compare(a, b)
}

// Search returns the listings whose name or description holds a word, in any case.
func (x *Index) Search(word string) []Listing {
	return slices.DeleteFunc(slices.Clone(x.listings), func(l Listing) bool {
		return !strings.Contains(strings.ToLower(l.Name+" "+l.Description), strings.ToLower(word))
	})
}

// Find returns the listing for NAME@VERSION, or the newest for NAME.
func (x *Index) Find(wanted string) (Listing, error) {
	name, pinned, _ := strings.Cut(wanted, "@")
	var names, versions []string
	for _, l := range x.listings {
		names = append(names, l.Name)
		if l.Name != name {
			continue
		}
		if pinned == "" || compareVersions(l.Version, pinned) == 0 {
			return l, nil
		}
		versions = append(versions, l.Version)
	}
	if versions != nil {
		return Listing{}, fmt.Errorf("%s has no version %s of %q; choose from %s", x.source, pinned, name, strings.Join(versions, ", "))
	}
	return Listing{}, fmt.Errorf("%s has no plugin %q; %s", x.source, name, spelling.Hint(name, slices.Compact(names)))
}

// Fetch returns the content of a listing's file, once it has matched the digest.
func (x *Index) Fetch(ctx context.Context, l Listing) ([]byte, error) {
	from, err := x.source.resolve(l.Location)
	var data []byte
	if err == nil {
		data, err = from.read(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot fetch plugin %q: %w", l.Name, err)
	}
	if digest := fmt.Sprintf("%x", sha256.Sum256(data)); digest != l.SHA256 {
		return nil, fmt.Errorf("%s has the sha256 %s, but the index says %s; nothing is installed", from, digest, l.SHA256)
	}
	return data, nil
}
