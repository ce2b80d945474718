package workload

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

var podCodec = statusCodec[*corev1.Pod]{
	toJSON: translate.PodObject,
	withStatus: func(copied *corev1.Pod, status map[string]any) (*corev1.Pod, error) {
		typed, err := merge.Strictly[corev1.PodStatus](status)
		if err != nil {
			return nil, err
		}
		return &corev1.Pod{ObjectMeta: copied.ObjectMeta, Spec: copied.Spec, Status: *typed}, nil
	},
}

func (k podKind) Mirror(r *podReconcile) result {
	if translate.HasNoNews(r.copy) {
		// All there is to write is that the pod is scheduled, and the kubelet's first status will say that too.
		if started := r.awaitStart(fault.CopyStarting); !started.isDone() {
			return started
		}
	}
	copied, err := r.copyThroughPlugins(podCodec)
	if copied == nil {
		return resultOf(err)
	}
	next, manager := k.rules().Mirrored(r.host, copied), marks.MirrorManager(k.node)
	written := r.writeStatus(next, manager)
	if !apierrors.IsInvalid(written.err) {
		return written
	}
	// The host rejects some detail. The phase must arrive all the same.
	r.Events.Warn(r.host, "StatusIncomplete", "only the phase of the copy is shown: "+fault.As(written.err).Message)
	bare := r.host.DeepCopy()
	bare.Status.Phase, bare.Status.Reason, bare.Status.Message = next.Status.Phase, next.Status.Reason, next.Status.Message
	return r.writeStatus(bare, manager)
}

func (podKind) Send(r *podReconcile) result {
	rules := r.adaptingRules()
	if r.facts.copy.ended() || rules.PodIsCurrent(r.host, r.copy) {
		return done
	}
	var results []result
	for _, change := range rules.PodChanges() {
		patches, err := change(r.host, r.copy)
		switch {
		case err != nil:
			results = append(results, r.sendOnce(err.Error(), func() result { return resultOf(err) }))
		case len(patches) > 0:
			results = append(results, r.sendOnce(string(patches[0].Data), func() result { return patchPod(r, patches...) }))
		}
	}
	for _, added := range translate.NewEphemeralContainers(r.host, r.copy) {
		results = append(results, r.sendOnce("ephemeral "+added.Name, func() result {
			change, err := rules.EphemeralContainer(r.host, r.copy, added)
			if err != nil {
				return resultOf(err)
			}
			if prepared := r.addReferences(change.Needs); !prepared.isDone() {
				return prepared
			}
			return patchPod(r, change.Object)
		}))
	}
	return worst(results...)
}
