// Package crds compares the CRD of a kind between the clusters, and makes the host's from the remote's.
package crds

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Resource is where a cluster keeps its CRDs.
var Resource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Kind is one CRD, with the definitions of its versions in the order of farnode's preference.
type Kind []*kinds.Definition

// Kinds groups definitions by their CRD.
func Kinds(definitions []*kinds.Definition) (all []Kind) {
	for _, d := range definitions {
		if at := slices.IndexFunc(all, func(k Kind) bool { return k.Name() == d.Resource.String() }); at >= 0 {
			all[at] = append(all[at], d)
		} else {
			all = append(all, Kind{d})
		}
	}
	return all
}

// Name is that of the CRD.
func (k Kind) Name() string { return k[0].Resource.String() }

// Among returns the definition that farnode would use where these versions are served, or nil.
func (k Kind) Among(versions []string) *kinds.Definition {
	if at := slices.IndexFunc(k, func(d *kinds.Definition) bool { return slices.Contains(versions, d.Resource.Version) }); at >= 0 {
		return k[at]
	}
	return nil
}

// ServedBy returns the versions in which a cluster serves the kind. It takes no right.
func (k Kind) ServedBy(ctx context.Context, c *cluster.Clients) (versions []string, err error) {
	discovery := c.Core.Discovery().RESTClient()
	var group metav1.APIGroup
	if err := discovery.Get().AbsPath("/apis", k[0].Resource.Group).Do(ctx).Into(&group); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, version := range group.Versions {
		var served metav1.APIResourceList
		if err := discovery.Get().AbsPath("/apis", k[0].Resource.Group, version.Version).Do(ctx).Into(&served); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == k[0].Resource.Plural }) {
			versions = append(versions, version.Version)
		}
	}
	return versions, nil
}

// CRD is a CustomResourceDefinition.
type CRD struct {
	*unstructured.Unstructured
	spec spec
}

type spec struct {
	Conversion struct {
		Strategy string `json:"strategy"`
	} `json:"conversion"`
	Versions []struct {
		Name   string `json:"name"`
		Served bool   `json:"served"`
		Schema struct {
			Root field `json:"openAPIV3Schema"`
		} `json:"schema"`
	} `json:"versions"`
}

type field struct {
	Properties map[string]field `json:"properties"`
	Items      *field           `json:"items"`
	Open       bool             `json:"x-kubernetes-preserve-unknown-fields"`
}

// Parse reads a CRD.
func Parse(object *unstructured.Unstructured) (*CRD, error) {
	crd := &CRD{Unstructured: object}
	fields, _ := object.Object["spec"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &crd.spec); err != nil {
		return nil, fmt.Errorf("the CRD %s: %w", object.GetName(), err)
	}
	return crd, nil
}

// Get returns nil if the cluster has no CRD for the kind.
func (k Kind) Get(ctx context.Context, c *cluster.Clients) (*CRD, error) {
	object, err := c.Dynamic.Resource(Resource).Get(ctx, k.Name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Parse(object)
}

// Versions returns those that the CRD serves.
func (c *CRD) Versions() (served []string) {
	for _, version := range c.spec.Versions {
		if version.Served {
			served = append(served, version.Name)
		}
	}
	return served
}

// Converts reports whether the CRD depends on an operator's webhook.
func (c *CRD) Converts() bool { return c.spec.Conversion.Strategy == "Webhook" }

func (c *CRD) root(version string) field {
	for _, v := range c.spec.Versions {
		if v.Name == version {
			return v.Schema.Root
		}
	}
	return field{}
}

// Lacks returns the fields of other's that c would drop in a version.
func (c *CRD) Lacks(other *CRD, version string) []string {
	return c.root(version).lacks(other.root(version), "")
}

func (f field) lacks(other field, path string) (paths []string) {
	if f.Items != nil && other.Items != nil {
		return f.Items.lacks(*other.Items, path+"[]")
	}
	for _, name := range slices.Sorted(maps.Keys(other.Properties)) {
		below := strings.TrimPrefix(path+"."+name, ".")
		if own, has := f.Properties[name]; has {
			paths = append(paths, own.lacks(other.Properties[name], below)...)
		} else if !f.Open && !slices.Contains([]string{"apiVersion", "kind", "metadata"}, below) {
			paths = append(paths, below)
		}
	}
	return paths
}

// Few names the first of some fields, and counts the rest.
func Few(fields []string) string {
	if len(fields) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(fields[:3], ", "), len(fields)-3)
	}
	return strings.Join(fields, ", ")
}

// ForHost returns the CRD without what belongs to its cluster. The host has no operator to convert
// between versions, so where that takes a webhook it gets only the one that farnode uses.
func (c *CRD) ForHost(version string) *unstructured.Unstructured {
	fields, _, _ := unstructured.NestedMap(c.Object, "spec")
	delete(fields, "conversion")
	if versions, _ := fields["versions"].([]any); c.Converts() {
		for _, entry := range versions {
			if v, _ := entry.(map[string]any); v["name"] == version {
				v["storage"], fields["versions"] = true, []any{v}
			}
		}
	}
	made := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	made.SetGroupVersionKind(Resource.GroupVersion().WithKind("CustomResourceDefinition"))
	made.SetName(c.GetName())
	// A CRD in a group of Kubernetes's own is refused without it.
	const approval = "api-approved.kubernetes.io"
	if value, has := c.GetAnnotations()[approval]; has {
		made.SetAnnotations(map[string]string{approval: value})
	}
	return made
}
