package workload

import (
	"cmp"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// sentMemory stands in for a copy's marks.SentAnnotation when somebody on the remote removes or damages that.
type sentMemory struct {
	text string
	// isUnwelcome says that the remote's admission removed or refused it when it was put back, so that another try is of no use.
	isUnwelcome bool
}

func sentOn(copied metav1.Object) string { return copied.GetAnnotations()[marks.SentAnnotation] }

// forExistingCopy returns a translation with the needs of the copy that an earlier attempt made, if there is one.
// Otherwise it remembers what the new copy will say, since a webhook may remove that at once.
func (r *reconcile[T]) forExistingCopy(translated translate.Copy[T]) translate.Copy[T] {
	if r.hasCopy() {
		if !translate.IsSealed(r.copy) {
			r.keepSent("")
		}
		translated.Needs = translate.NeedsOf(r.Rules(), r.host, r.copy, translated)
	} else if !isNil(translated.Object) {
		r.rememberSent(sentOn(translated.Object))
	}
	return translated
}

func (r *reconcile[T]) rememberSent(text string) {
	r.memory.update(r.host.GetUID(), func(s *objectState) { s.sent.text = text })
}

// keepSent remembers what a write has said, and has r.copy say it whatever the remote stored. An empty text is the last one.
func (r *reconcile[T]) keepSent(text string) {
	text = cmp.Or(text, r.memory.get(r.host.GetUID()).sent.text)
	r.rememberSent(text)
	if text != "" && sentOn(r.copy) != text {
		r.copy = r.copy.DeepCopyObject().(T)
		r.copy.SetAnnotations(labels.Merge(r.copy.GetAnnotations(), labels.Set{marks.SentAnnotation: text}))
	}
}

// restoreSent leaves r.copy with a marks.SentAnnotation that can be read, and puts that back on the remote if it went there.
func (r *reconcile[T]) restoreSent() result {
	rules, remembered, stored := r.Rules(), r.memory.get(r.host.GetUID()).sent, sentOn(r.copy)
	isUnchanged := stored != "" && stored == remembered.text
	if isUnchanged || rules.SaysWhatWasSent(r.host, r.copy) {
		r.rememberSent(stored)
		return done
	}
	if r.facts.copy.ended() {
		r.keepSent("")
		return done
	}
	text := remembered.text
	if text == "" {
		var err error
		if text, err = r.kind.sender.AssumedSent(rules, r.host, r.copy); err != nil {
			return resultOf(err)
		}
		r.WarnOfUncertainChange("the copy has lost its annotation " + marks.SentAnnotation +
			", so an edit from while farnode was not running may not have reached it; later edits do")
	}
	defer r.keepSent(text)
	if remembered.isUnwelcome {
		return done
	}
	return r.writeSent(text)
}

// sentPatch is the merge patch that restores the annotation. Its resourceVersion keeps it from replacing a newer one.
type sentPatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations"`
	} `json:"metadata"`
}

func (r *reconcile[T]) writeSent(text string) result {
	var patch sentPatch
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = r.copy.GetResourceVersion(), map[string]string{marks.SentAnnotation: text}
	data, err := json.Marshal(patch)
	if err != nil {
		return resultOf(err)
	}
	patched, err := r.remoteAPI.Patch(r.ctx, r.copy, types.MergePatchType, data)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return r.waitUpTo(soon, fault.CopyChanged)
	}
	written := r.remoteResult(err, "patching", r.copy.GetNamespace())
	if !written.isDone() && !written.isRefusal() {
		return written
	}
	isUnwelcome := written.isRefusal() || sentOn(patched) != text
	r.memory.update(r.host.GetUID(), func(s *objectState) { s.sent.isUnwelcome = isUnwelcome })
	if written.isDone() {
		r.copy = r.copies.Observe(patched)
	}
	return done
}

// WarnOfUncertainChange says that the copy may lack some of an edit.
func (r *reconcile[T]) WarnOfUncertainChange(message string) {
	r.Events.Warn(r.host, "ChangeUncertain", message)
}
