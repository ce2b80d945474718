package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A webhook or a person can take farnode's marks off a copy, and its watch then no longer shows it.
// This file puts them back, and keeps track of a copy until that has worked.

// searchDelay keeps the search for copies that lost their marks while nobody watched out of the way of a start.
const searchDelay = 10 * time.Second

// marksPatch is a merge patch for this very copy.
type marksPatch struct {
	Metadata struct {
		UID             types.UID               `json:"uid"`
		ResourceVersion string                  `json:"resourceVersion,omitempty"`
		Labels          map[string]string       `json:"labels"`
		Annotations     map[string]string       `json:"annotations"`
		Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
}

// requireMarks removes a new copy that the remote will not let carry its marks, and refuses the workload.
func (r *reconcile[T]) requireMarks() result {
	if r.hasAllMarks(r.copy) {
		return done
	}
	r.memory.track(r.key, cluster.Key(r.copy))
	if patched := r.patchMarks(nil); !patched.isDone() && !patched.isRefusal() {
		return patched
	}
	if r.hasAllMarks(r.copy) {
		return done
	}
	if discarded := r.takeAll([]step{stepDeleteCopy, stepRemoveFinalizer}); !discarded.isDone() {
		return discarded
	}
	var none T
	r.copy = none
	return resultOf(&fault.Fault{Reason: fault.RemoteRefused, Terminal: true, Message: fmt.Sprintf(
		"remote %q removes the labels or annotations under %s by which farnode follows a copy, so the copy was deleted; "+
			"its owner must let them pass", r.Remote.Name, marks.Prefix)})
}

// restoreMarks holds nothing up: a copy that runs is followed with or without them.
func (r *reconcile[T]) restoreMarks() result {
	var owners []metav1.OwnerReference
	var problem error
	if r.facts.copy.lacksOwner {
		owners, problem = r.wantedOwners()
	}
	patched := worst(r.patchMarks(owners), resultOf(problem))
	if patched.isDone() && r.hasAllMarks(r.copy) {
		return done
	}
	r.recheckAfter(unwatchedInterval)
	if !r.hasAllMarks(r.copy) && patched.reason != fault.CacheBehind {
		r.Events.Warn(r.host, "MarksRemoved", fmt.Sprintf(
			"something on remote %q keeps the labels or annotations under %s off its copy, so its status comes up to %s late",
			r.Remote.Name, marks.Prefix, unwatchedInterval))
	}
	return done
}

// wantedOwners are a pod itself, so that it outlives the anchor, and the anchor, so that no ReplicaSet adopts it.
func (r *reconcile[T]) wantedOwners() ([]metav1.OwnerReference, error) {
	owners := translate.WithItselfAsOwner(r.copy.GetOwnerReferences(), r.copy, r.kind.name)
	if metav1.GetControllerOfNoCopy(r.copy) != nil {
		return owners, nil
	}
	controller, err := r.Anchors.Ensure(r.ctx, r.copy.GetNamespace(), r.remoteAPI.Resource())
	if err != nil {
		return owners, err
	}
	return slices.Insert(owners, 0, controller), nil
}

// patchMarks writes the marks, and the owners unless they are nil. A copy that is being made gets all that its translation has.
func (r *reconcile[T]) patchMarks(owners []metav1.OwnerReference) result {
	wanted := &metav1.ObjectMeta{}
	if made := r.translated.Object; !isNil(made) {
		wanted.Labels, wanted.Annotations = onlyMarks(made.GetLabels()), onlyMarks(made.GetAnnotations())
	}
	r.Rules().Owner.Stamp(wanted, r.kind.name, marks.SourceOf(r.host))
	r.markIfUnbound(wanted)
	var patch marksPatch
	patch.Metadata.UID, patch.Metadata.Labels, patch.Metadata.Annotations = r.copy.GetUID(), wanted.Labels, wanted.Annotations
	if owners != nil {
		patch.Metadata.Owners, patch.Metadata.ResourceVersion = owners, r.copy.GetResourceVersion()
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return resultOf(err)
	}
	patched, err := r.asCreatorOf(r.copy).Patch(r.ctx, r.copy, types.MergePatchType, data)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return r.waitUpTo(soon, fault.CacheBehind)
	}
	if err != nil {
		return r.remoteResult(err, "patching", r.copy.GetNamespace())
	}
	r.copy = r.copies.Observe(patched)
	return done
}

func onlyMarks(entries map[string]string) map[string]string {
	kept := maps.Clone(entries)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !marks.Ours(key) })
	return kept
}

func (c *controller[T]) hasAllMarks(copied T) bool {
	return c.Rules().Owner.HasAllMarks(copied, c.kind.name)
}

// readUnmarked returns the copies under the host object's key that no watch shows, as they are now.
func (r *reconcile[T]) readUnmarked() (copies []T, read result) {
	for _, key := range r.memory.tracked(r.key) {
		if r.Health.Problem() != nil {
			return nil, r.waitUpTo(unwatchedInterval, fault.RemoteUnreachable)
		}
		found, err := r.remoteAPI.Live(r.ctx, key.Namespace, key.Name)
		if err != nil {
			return nil, r.remoteResult(err, "reading", key.Namespace).neverRefusal()
		}
		if isNil(found) || !r.isUnmarkedCopy(found) {
			r.memory.untrack(r.key, key)
			continue
		}
		copies = append(copies, found)
		r.recheckAfter(unwatchedInterval)
	}
	return copies, done
}

func (r *reconcile[T]) isUnmarkedCopy(found T) bool {
	_, identified := r.Rules().Owner.Identify(found, r.kind.name)
	isCopy := identified && !r.kind.reader.IsOperators(found)
	return !r.hasAllMarks(found) && (isCopy || r.isOwn(found))
}

// searchOnce looks for the copies that lost their marks before this term. The watch reports any that does so later.
func (c *controller[T]) searchOnce(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, searchDelay, false, func(ctx context.Context) (bool, error) {
		return c.canSearch() && c.findUnmarked(ctx) == nil, nil
	})
}

func (c *controller[T]) canSearch() bool {
	anchorsPending := slices.ContainsFunc(c.Remote.Scopes(), func(scope string) bool { return c.Anchors.State(scope).Pending() })
	return c.Health.Problem() == nil && !anchorsPending && !c.hosts.State(metav1.NamespaceAll).Pending()
}

func (c *controller[T]) findUnmarked(ctx context.Context) (failure error) {
	for _, a := range c.Anchors.List() {
		if !anchor.Lists(a, c.remoteAPI.Resource()) {
			continue
		}
		// Where the kind is not served or may not be read, there is nothing that farnode could do.
		err := c.Remote.EachMetadata(ctx, c.remoteAPI.GVR, a.Namespace, "", c.trackIfUnmarked)
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

func (c *controller[T]) trackIfUnmarked(found *metav1.PartialObjectMetadata) {
	owner := c.Rules().Owner
	source, identified := owner.Identify(found, c.kind.name)
	if !identified || owner.HasAllMarks(found, c.kind.name) {
		return
	}
	key := source.NamespacedName
	// A spare name may hold only the start of the host object's.
	for _, host := range c.hosts.Entries() {
		if host.UID == source.UID {
			key = host.Key
		}
	}
	c.memory.track(key, cluster.Key(found))
	c.queue.Add(key)
}
