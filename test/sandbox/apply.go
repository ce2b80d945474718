package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Apply applies YAML documents on the server side, and returns the objects as stored.
// Those that need a namespace and name none go into this one. An unknown field is an error.
func (c *Cluster) Apply(t T, namespace, manifest string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := c.TryApply(t.Context(), namespace, manifest)
	check(t, err)
	return objects
}

// TryApply is Apply for a test that expects an error.
func (c *Cluster) TryApply(ctx context.Context, namespace, manifest string) ([]*unstructured.Unstructured, error) {
	var stored []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return stored, nil
		} else if err != nil {
			return stored, fmt.Errorf("reading the manifest: %w", err)
		}
		if object == nil {
			continue
		}
		result, err := c.apply(ctx, cmp.Or(object.GetNamespace(), namespace), object)
		if err != nil {
			return stored, fmt.Errorf("applying %s %q on cluster %q: %w", object.GetKind(), object.GetName(), c.Name, err)
		}
		stored = append(stored, result)
	}
}

func (c *Cluster) apply(ctx context.Context, namespace string, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	client, err := c.clientFor(ctx, namespace, object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, object.GetName(), types.ApplyPatchType, data, metav1.PatchOptions{FieldManager: "sandbox", Force: new(true)})
}

var errNoKind = errors.New("no kind")

// clientFor asks discovery each time, since tests install and remove CRDs.
func (c *Cluster) clientFor(ctx context.Context, namespace string, kind schema.GroupVersionKind) (dynamic.ResourceInterface, error) {
	version, root := kind.GroupVersion().String(), "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	if err := c.Client.CoreV1().RESTClient().Get().AbsPath(path.Join(root, version)).Do(ctx).Into(&served); err != nil {
		return nil, fmt.Errorf("discovering %s: %w", version, err)
	}
	for _, resource := range served.APIResources {
		if resource.Kind != kind.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		client := c.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Name))
		if resource.Namespaced {
			return client.Namespace(namespace), nil
		}
		return client, nil
	}
	return nil, fmt.Errorf("%s has %w %s", version, errNoKind, kind.Kind)
}
