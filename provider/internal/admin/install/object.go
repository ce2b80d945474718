package install

import (
	"context"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// fieldManager owns what join applies, so that its next run takes back what it no longer sets and nothing else.
const fieldManager = "farnode-join"

// Object is an object to apply or print.
type Object struct{ *unstructured.Unstructured }

// objectOf takes only built-in types, which always convert.
func objectOf(typed runtime.Object) Object {
	kinds, _, err := scheme.Scheme.ObjectKinds(typed)
	utilruntime.Must(err)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	utilruntime.Must(err)
	delete(fields, "status")
	if spec, ok := fields["spec"].(map[string]any); ok && len(spec) == 0 {
		delete(fields, "spec")
	}
	object := Object{&unstructured.Unstructured{Object: fields}}
	object.SetGroupVersionKind(kinds[0])
	return object
}

// Resource returns where the API keeps the object.
func (o Object) Resource() schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return resource
}

// String is like "Role team-a/farnode-east".
func (o Object) String() string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

// Annotate sets one annotation.
func (o Object) Annotate(key, value string) {
	utilruntime.Must(unstructured.SetNestedField(o.Object, value, "metadata", "annotations", key))
}

// In returns the client for the object on a cluster.
func (o Object) In(client dynamic.Interface) dynamic.ResourceInterface {
	return client.Resource(o.Resource()).Namespace(o.GetNamespace())
}

// Apply creates or updates the object.
func (o Object) Apply(ctx context.Context, client dynamic.Interface) error {
	manager := fieldManager
	if sharers := o.Sharers(); len(sharers) > 0 {
		manager = sharerManager(sharers[0])
	}
	if _, err := o.In(client).Apply(ctx, o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: manager, Force: true}); err != nil {
		return fmt.Errorf("applying %s: %w", o, err)
	}
	return nil
}

// Print writes objects as YAML documents.
func Print(out io.Writer, objects ...Object) error {
	for _, object := range objects {
		data, err := yaml.Marshal(object.Object)
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s", data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
