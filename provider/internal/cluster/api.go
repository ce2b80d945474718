package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Object is a pointer to an API object. Nil means that there is none.
type Object interface {
	comparable
	metav1.Object
	runtime.Object
}

// resource is the part that client-go's typed clients have in common.
type resource[T Object] interface {
	statuslessResource[T]
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
}

type statuslessResource[T Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// api is one resource on one cluster.
type api[T Object] struct {
	Source
	clients *Clients
	in      func(namespace string) resource[T]
	// manager is the field manager of writes, if it is not marks.Manager.
	manager string
}

// HostAPI is one resource on the host.
type HostAPI[T Object] struct{ api[T] }

// RemoteAPI is one resource on the remote.
type RemoteAPI[T Object] struct{ api[T] }

// As returns the same API with another field manager.
func (a RemoteAPI[T]) As(manager string) RemoteAPI[T] {
	a.manager = manager
	return a
}

func (a api[T]) fieldManager() string { return cmp.Or(a.manager, marks.Manager) }

// Live reads an object from the API server. It returns nil only if the object surely does not
// exist: a 404 from a proxy, or for a version that is no longer served, is an error.
func (a api[T]) Live(ctx context.Context, namespace, name string) (T, error) {
	var none T
	object, err := a.in(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return object, nil
	case IsGone(err, name):
		return none, nil
	case apierrors.IsNotFound(err) && a.crdIsGone(ctx):
		return none, nil
	default:
		return none, err
	}
}

// IsGone reports whether an API server said of the named object itself that it does not exist.
func IsGone(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	namesObject := details != nil && details.Name == name
	return apierrors.IsNotFound(err) && namesObject
}

// IsNotServed reports whether an API server said that it has no such resource or subresource, rather than no such object.
func IsNotServed(err error, name string) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && !IsGone(err, name)
}

// crdIsGone reports whether discovery shows that no version of a custom resource is served.
func (a api[T]) crdIsGone(ctx context.Context) bool {
	if a.GVR.Group == "" {
		return false
	}
	discovery := a.clients.Core.Discovery().RESTClient()
	var groups metav1.APIGroupList
	if err := discovery.Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil || len(groups.Groups) == 0 {
		return false
	}
	at := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == a.GVR.Group })
	if at < 0 {
		return true
	}
	for _, version := range groups.Groups[at].Versions {
		var served metav1.APIResourceList
		err := discovery.Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&served)
		if err != nil || slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == a.GVR.Resource }) {
			return false
		}
	}
	return true
}

// Create fails rather than let the server drop a field that it does not know.
func (a api[T]) Create(ctx context.Context, object T) (T, error) {
	options := metav1.CreateOptions{FieldManager: a.fieldManager(), FieldValidation: a.validation()}
	return a.in(object.GetNamespace()).Create(ctx, object, options)
}

// TryCreate returns the error that Create would, and stores nothing.
func (a RemoteAPI[T]) TryCreate(ctx context.Context, object T) error {
	_, err := a.DryRun(ctx, object)
	return err
}

// DryRun returns what Create would, and stores nothing.
func (a RemoteAPI[T]) DryRun(ctx context.Context, object T) (T, error) {
	options := metav1.CreateOptions{FieldManager: a.fieldManager(), FieldValidation: a.validation(), DryRun: []string{metav1.DryRunAll}}
	return a.in(object.GetNamespace()).Create(ctx, object, options)
}

// Update is as strict as Create.
func (a api[T]) Update(ctx context.Context, object T) (T, error) {
	options := metav1.UpdateOptions{FieldManager: a.fieldManager(), FieldValidation: a.validation()}
	return a.in(object.GetNamespace()).Update(ctx, object, options)
}

// validation is empty for built-in kinds, as protobuf has no strict mode.
func (a api[T]) validation() string {
	if a.GVR.Group == "" {
		return ""
	}
	return metav1.FieldValidationStrict
}

// noWarnings spares the server the search for unknown fields, whose result farnode would not read.
const noWarnings = metav1.FieldValidationIgnore

// Patch patches an object. The patch must carry its own precondition.
func (a api[T]) Patch(ctx context.Context, object T, kind types.PatchType, patch []byte, subresources ...string) (T, error) {
	options := metav1.PatchOptions{FieldManager: a.fieldManager(), FieldValidation: noWarnings}
	return a.in(object.GetNamespace()).Patch(ctx, object.GetName(), kind, patch, options, subresources...)
}

// Delete deletes this very object, never another of its name, and leaves its dependents to the garbage collector.
// It is no error if the object has gone.
func (a api[T]) Delete(ctx context.Context, object T, graceSeconds *int64) error {
	return a.delete(ctx, object, deleteOptions(object, graceSeconds))
}

// DeleteInForeground is Delete, but the object keeps the finalizer foregroundDeletion until its dependents have gone.
// That works on an object that is being deleted already.
func (a RemoteAPI[T]) DeleteInForeground(ctx context.Context, object T) error {
	options := deleteOptions(object, nil)
	options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	return a.delete(ctx, object, options)
}

func (a api[T]) delete(ctx context.Context, object T, options metav1.DeleteOptions) error {
	err := a.in(object.GetNamespace()).Delete(ctx, object.GetName(), options)
	if IsGone(err, object.GetName()) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func deleteOptions(object metav1.Object, graceSeconds *int64) metav1.DeleteOptions {
	return metav1.DeleteOptions{
		GracePeriodSeconds: graceSeconds,
		Preconditions:      metav1.NewUIDPreconditions(string(object.GetUID())),
		PropagationPolicy:  new(metav1.DeletePropagationBackground),
	}
}

// DeleteUnchanged deletes an object only if nobody has written it since it was read.
func (a api[T]) DeleteUnchanged(ctx context.Context, object T) error {
	options := deleteOptions(object, nil)
	options.Preconditions.ResourceVersion = new(object.GetResourceVersion())
	return a.in(object.GetNamespace()).Delete(ctx, object.GetName(), options)
}

// DeleteUnchangedInForeground is DeleteUnchanged and DeleteInForeground at once.
func (a RemoteAPI[T]) DeleteUnchangedInForeground(ctx context.Context, object T) error {
	options := deleteOptions(object, nil)
	options.Preconditions.ResourceVersion, options.PropagationPolicy = new(object.GetResourceVersion()), new(metav1.DeletePropagationForeground)
	return a.in(object.GetNamespace()).Delete(ctx, object.GetName(), options)
}

// UpdateStatus writes a status, if nobody has written the object since it was read.
func (a HostAPI[T]) UpdateStatus(ctx context.Context, object T, manager string) (T, error) {
	return a.in(object.GetNamespace()).UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: manager, FieldValidation: noWarnings})
}
