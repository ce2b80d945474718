package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/marks"
)

// FieldManager owns what join applies, so that its next run takes back what it no longer sets and nothing else.
const FieldManager = "farnode-join"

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
	_, err := o.apply(ctx, client, metav1.ApplyOptions{Force: true})
	return err
}

// Preview returns what Apply would make of the object, with the server's defaults. It changes nothing.
func (o Object) Preview(ctx context.Context, client dynamic.Interface) (Object, error) {
	return o.apply(ctx, client, metav1.ApplyOptions{Force: true, DryRun: []string{metav1.DryRunAll}})
}

// Overwrites names the fields that somebody else has set, and that Apply would change. Any other trouble is Apply's to report.
func (o Object) Overwrites(ctx context.Context, client dynamic.Interface) (fields []string) {
	_, err := o.apply(ctx, client, metav1.ApplyOptions{DryRun: []string{metav1.DryRunAll}})
	var refusal *apierrors.StatusError
	if !errors.As(err, &refusal) || refusal.ErrStatus.Details == nil {
		return nil
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		// The message is like: conflict with "kubectl-edit" using apps/v1
		_, rest, _ := strings.Cut(cause.Message, `"`)
		manager, _, _ := strings.Cut(rest, `"`)
		if cause.Type == metav1.CauseTypeFieldManagerConflict && !strings.HasPrefix(manager, FieldManager) {
			fields = append(fields, fmt.Sprintf("%s (set by %s)", cause.Field, manager))
		}
	}
	return fields
}

func (o Object) apply(ctx context.Context, client dynamic.Interface, options metav1.ApplyOptions) (Object, error) {
	options.FieldManager = FieldManager
	if sharers := o.Sharers(); len(sharers) > 0 {
		options.FieldManager = sharerManager(sharers[0])
	}
	result, err := o.In(client).Apply(ctx, o.GetName(), o.Unstructured, options)
	if err != nil {
		return Object{}, fmt.Errorf("applying %s: %w", o, err)
	}
	return Object{result}, nil
}

// Delete deletes an object that was read. It is no error if it has gone.
func (o Object) Delete(ctx context.Context, client dynamic.Interface) error {
	err := o.In(client).Delete(ctx, o.GetName(), metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(o.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	// A conflict says that the name is now another object's.
	gone := apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	if err != nil && !gone {
		return fmt.Errorf("deleting %s: %w", o, err)
	}
	return nil
}

// Live reads the object from a cluster. Its Unstructured is nil if there is none.
func (o Object) Live(ctx context.Context, client dynamic.Interface) (Object, error) {
	live, err := o.In(client).Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Object{}, nil
	}
	if err != nil {
		return Object{}, fmt.Errorf("reading %s: %w", o, err)
	}
	return Object{live}, nil
}

// Exists reports whether Live found the object.
func (o Object) Exists() bool { return o.Unstructured != nil }

// HostCluster returns the host for which an object on the remote was installed.
// It is empty for one that the remote's owner applied from a dry run.
func (o Object) HostCluster() types.UID {
	return types.UID(o.GetAnnotations()[marks.HostClusterAnnotation])
}

// IsFor reports whether an object was installed for this node, and for no other host.
func (o Object) IsFor(owner marks.Owner) bool {
	forAnotherHost := o.HostCluster() != "" && o.HostCluster() != owner.Host
	return o.GetLabels()[marks.InstallLabel] == owner.Node && !forAnotherHost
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
