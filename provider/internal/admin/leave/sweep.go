package leave

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// sweep removes all that the node made in one namespace, or in all. The anchors go last, as they say what else there is.
func (l *Leave) sweep(ctx context.Context, remote *cluster.Remote, scope string, optional []*kinds.Definition) error {
	core := corev1.SchemeGroupVersion
	var steps []made
	for _, d := range l.Known {
		steps = append(steps, made{d.Resource.GVR(), d.Resource.Kind, slices.Contains(optional, d)})
	}
	steps = append(steps, made{core.WithResource("pods"), kinds.PodKind, false})
	// What still runs is given its time to stop before its Secrets go.
	for _, steps := range [][]made{steps, {
		{core.WithResource("services"), translate.ServiceKind, false}, {core.WithResource("secrets"), string(marks.Secret), false},
		{core.WithResource("configmaps"), string(marks.ConfigMap), false}, {core.WithResource("configmaps"), anchor.Kind, false},
	}} {
		if err := l.until(ctx, "the copies to go", func(ctx context.Context) (bool, error) {
			gone := true
			for _, step := range steps {
				found, err := l.remove(ctx, remote, scope, step)
				if gone = gone && !found; err != nil {
					return false, err
				}
			}
			return gone, nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// made is one kind of thing that a node makes on the remote.
type made struct {
	resource schema.GroupVersionResource
	kind     string
	// optional says that it is no error to lack the right to it.
	optional bool
}

func (l *Leave) remove(ctx context.Context, remote *cluster.Remote, scope string, m made) (found bool, err error) {
	client := remote.Metadata.Resource(m.resource)
	list, err := client.Namespace(scope).List(ctx, metav1.ListOptions{LabelSelector: l.Owner.Labels(m.kind).String()})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && m.optional {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("listing %s: %w", m.resource.Resource, err)
	}
	for i := range list.Items {
		object := &list.Items[i]
		if !l.isOwn(object, m.kind) {
			continue
		}
		found = true
		in := client.Namespace(object.Namespace)
		if object.DeletionTimestamp == nil {
			err = in.Delete(ctx, object.Name, metav1.DeleteOptions{
				Preconditions: metav1.NewUIDPreconditions(string(object.UID)), PropagationPolicy: new(metav1.DeletePropagationBackground),
			})
		}
		if patch := marks.RemoveFinalizer(object); patch != nil && err == nil {
			_, err = in.Patch(ctx, object.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
		}
		// The next round sees to one that has changed.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsInvalid(err) {
			return true, fmt.Errorf("removing %s %s: %w", m.kind, cluster.Key(object), err)
		}
		err = nil
	}
	return found, nil
}

// isOwn does not go by labels alone: a template can put any on an operator's pod, and anybody can clone a copy.
func (l *Leave) isOwn(object *metav1.PartialObjectMetadata, kind string) bool {
	_, stamped := l.Owner.Source(object, kind)
	_, isCopy := l.Owner.Workload(object, kind)
	switch kind {
	case anchor.Kind, string(marks.Secret), string(marks.ConfigMap):
		return stamped && marks.IsGenerated(object.Name)
	case kinds.PodKind:
		controller := metav1.GetControllerOfNoCopy(object)
		return isCopy && (controller == nil || controller.Name == l.Owner.AnchorName() || slices.Contains(object.Finalizers, marks.Finalizer))
	default:
		return isCopy
	}
}
