package events

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/recent"
)

// What an operator makes for a job, such as a RayCluster or a Job, has no object on the host, so the job shows its events.
// Whose it is goes by its UID and its owners, as for a shadow, and never by a name or a label that another tenant could choose.

// rootTTL is how long it is remembered where a child's owners lead, or that they lead nowhere.
const rootTTL = 10 * time.Minute

// Children say how to find the job that a remote object was made for.
type Children struct {
	Definitions []*kinds.Definition
	// Others are the kinds that farnode may read and that any operator may make, besides each definition's PodOwners.
	Others []kinds.Resource
	// OfPod returns the copy that an operator's pod was made for, if that is known. It makes no request.
	OfPod func(pod types.NamespacedName, uid types.UID) (copied metav1.OwnerReference, found bool)
}

// family traces children, and remembers the answers.
type family struct {
	Children
	anchors *anchor.Anchors
	tracer  *lineage.Tracer
	// roots holds nil for owners that lead nowhere.
	roots *recent.Map[rootKey, *metav1.OwnerReference]
}

type rootKey struct {
	child types.UID
	kind  *kinds.Definition
}

// candidates returns the remote objects of a followed kind that a child's owners lead to. One at most is a copy.
func (f *family) candidates(ctx context.Context, child corev1.ObjectReference) (roots []metav1.OwnerReference) {
	ref := metav1.OwnerReference{APIVersion: child.APIVersion, Kind: child.Kind, Name: child.Name, UID: child.UID}
	for _, d := range f.Definitions {
		readable := slices.Concat(d.PodOwners, f.Others)
		at := slices.IndexFunc(readable, func(r kinds.Resource) bool { return lineage.Is(ref, r) })
		// farnode may have no RBAC rule for the children of a kind that it has never sent here.
		if at < 0 || !anchor.Lists(f.anchors.ForNamespace(child.Namespace), d.Resource.String()) {
			continue
		}
		if root := f.rootOf(ctx, d, readable[at], child.Namespace, ref); root != nil {
			roots = append(roots, *root)
		}
	}
	return roots
}

// rootOf is nil after an error too, and the next try asks again. The shadows' controller reports a missing rule on the Node.
func (f *family) rootOf(
	ctx context.Context, d *kinds.Definition, r kinds.Resource, namespace string, child metav1.OwnerReference,
) *metav1.OwnerReference {
	key := rootKey{child.UID, d}
	if root, known := f.roots.Get(key); known {
		return root
	}
	root, err := f.tracer.RootOfChild(ctx, d, r, namespace, child)
	if err == nil || apierrors.IsForbidden(err) {
		f.roots.Set(key, root)
	}
	return root
}

// jobOf returns the copy that a child was made for. A pod counts as a child only once it is clear that it gets no shadow.
func (m *Mirror) jobOf(ctx context.Context, child corev1.ObjectReference, isLastTry bool) (copied corev1.ObjectReference, found bool) {
	var roots []metav1.OwnerReference
	switch {
	case child.UID == "":
	case child.Kind != kinds.PodKind:
		roots = m.family.candidates(ctx, child)
	case isLastTry:
		if root, known := m.family.OfPod(types.NamespacedName{Namespace: child.Namespace, Name: child.Name}, child.UID); known {
			roots = append(roots, root)
		}
	}
	for _, root := range roots {
		if copied = (corev1.ObjectReference{Namespace: child.Namespace, Name: root.Name, UID: root.UID}); m.subject(copied) != nil {
			return copied, true
		}
	}
	return corev1.ObjectReference{}, false
}

// handToJob moves a child's events among its job's, so that any number of children share the limits of one object.
func (m *Mirror) handToJob(child, copied corev1.ObjectReference) {
	for _, e := range m.backlog.take(child) {
		if m.backlog.add(copied, asChilds(e), true) {
			m.queue.Add(copied)
		}
	}
}

// asChilds returns an event as its job shows it.
func asChilds(e entry) entry {
	e.event = e.event.DeepCopy()
	about := &e.event.InvolvedObject
	message := fmt.Sprintf("%s %s: %s", about.Kind, fault.Clip(about.Name, maxFieldPath), e.event.Message)
	e.event.Message, about.FieldPath = fault.Clip(message, fault.MaxMessage), ""
	e.minor = e.event.Type != corev1.EventTypeWarning
	return e
}
