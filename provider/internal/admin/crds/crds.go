// Package crds finds the CRD of a kind on a cluster or in files, and makes the host's from the remote's.
// What a CRD says is read by kinds.CRD.
package crds

import (
	"context"
	"slices"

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

// ServedBy returns the versions in which a cluster serves the kind. It uses discovery, which needs no RBAC rule.
func (k Kind) ServedBy(ctx context.Context, c *cluster.Clients) (versions []string, err error) {
	resource := k[0].Resource
	discover := func(into runtime.Object, version string) error {
		err := c.Core.Discovery().RESTClient().Get().AbsPath("/apis", resource.Group, version).Do(ctx).Into(into)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	var group metav1.APIGroup
	if err := discover(&group, ""); err != nil {
		return nil, err
	}
	for _, version := range group.Versions {
		var served metav1.APIResourceList
		if err := discover(&served, version.Version); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Plural }) {
			versions = append(versions, version.Version)
		}
	}
	return versions, nil
}

// Get returns nil if the cluster has no CRD for the kind.
func (k Kind) Get(ctx context.Context, c *cluster.Clients) (*kinds.CRD, error) {
	object, err := c.Dynamic.Resource(Resource).Get(ctx, k.Name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return kinds.ParseCRD(object)
}

// approvalAnnotation must be on a CRD in one of Kubernetes's own groups, or the API server refuses it.
const approvalAnnotation = "api-approved.kubernetes.io"

// ForHost returns a CRD without what belongs to its cluster. The host has no operator to convert
// between versions, so where that takes a webhook it gets only the one that farnode uses.
func ForHost(crd *kinds.CRD, version string) *unstructured.Unstructured {
	spec, _, _ := unstructured.NestedMap(crd.Object, "spec")
	delete(spec, "conversion")
	if crd.HasConversionWebhook() {
		keepOnlyVersion(spec, version)
	}
	made := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	made.SetGroupVersionKind(Resource.GroupVersion().WithKind(kinds.CRDKind))
	made.SetName(crd.GetName())
	if approval, has := crd.GetAnnotations()[approvalAnnotation]; has {
		made.SetAnnotations(map[string]string{approvalAnnotation: approval})
	}
	return made
}

func keepOnlyVersion(spec map[string]any, name string) {
	versions, _ := spec["versions"].([]any)
	for _, entry := range versions {
		if version, _ := entry.(map[string]any); version["name"] == name {
			version["storage"] = true
			spec["versions"] = []any{version}
		}
	}
}
