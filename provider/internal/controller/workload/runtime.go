package workload

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// jobOf is for a kind that has a definition.
func jobOf[T metav1.Object](o T) map[string]any { return metav1.Object(o).(object).Object }

// asksRemoteFirst reports whether an answer of the remote can hold up a job of this kind, or change its copy.
func (r *reconcile[T]) asksRemoteFirst() bool {
	d := r.kind.definition
	hasNamesakes := d != nil && len(d.Children.SameName) > 0
	return d.HasRuntime() || hasNamesakes
}

// askRuntime translates a job again, for the pods that its runtime turns out to have on the remote.
func (r *reconcile[T]) askRuntime() result {
	d := r.kind.definition
	if !d.HasRuntime() || r.hasCopy() {
		return done
	}
	outline, err := translate.FindOutline(d, jobOf(r.host), jobOf(r.translated.Object), func(job map[string]any) error {
		return r.Remote.Custom(d.Resource.GVR()).TryCreate(r.ctx, &unstructured.Unstructured{Object: job})
	})
	if err != nil {
		return r.remoteResult(err, "creating", r.remoteNamespace()).neverRefusal()
	}
	r.outline = &outline
	return resultOf(r.translateHost())
}

// knownOutline takes that of a copy from the copy, so that an edit sends only what the user has changed.
func (r *reconcile[T]) knownOutline() *kinds.Outline {
	if d := r.kind.definition; d.HasRuntime() && r.hasCopy() {
		return new(d.OutlineOf(jobOf(r.copy)))
	}
	return r.outline
}

// lackOfRuntime returns a wait, or nil, for an error of the remote. The remote's owner may yet install what it lacks.
func (c *controller[T]) lackOfRuntime(err error) error {
	if d := c.kind.definition; !d.HasRuntime() || !d.Runtime.SaysMissing(err) {
		return nil
	}
	return fault.Wait(fault.MissingReference, "remote %q lacks its runtime, which farnode does not copy; install it there, "+
		"or lead to another with mappings.objects in farnode's config: %v", c.Remote.Name, err)
}

// awaitChildNames is for a job whose own name is free. Its operator would take over an object that has the name of its child.
func (r *reconcile[T]) awaitChildNames() result {
	d, wanted := r.kind.definition, r.translated.Object
	for _, child := range d.PodOwners {
		if !slices.Contains(d.Children.SameName, child.Kind) {
			continue
		}
		_, err := r.Remote.Metadata.Resource(child.GVR()).Namespace(wanted.GetNamespace()).Get(r.ctx, wanted.GetName(), metav1.GetOptions{})
		if err == nil {
			return resultOf(fault.Wait(fault.NameTaken, "its operator needs the name %q for a %s, and another has it in %q on remote %q; "+
				"this %s goes when that has gone", wanted.GetName(), child.Kind, wanted.GetNamespace(), r.Remote.Name, r.kind.name))
		}
		if !apierrors.IsNotFound(err) {
			return resultOf(r.Remote.Fault(err, "reading", child.Plural, wanted.GetNamespace())).neverRefusal()
		}
	}
	return done
}
