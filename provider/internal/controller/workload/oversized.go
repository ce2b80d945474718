package workload

import "github.com/farnode/farnode/provider/internal/fault"

// The line knows only some of the remote's quotas. A pod that is larger than the whole of another, such as one with scopes,
// would take its turn again and again, and keep the room for that from those behind it. So it waits outside the line.

// isOversized reports whether the remote has said that a whole quota is too small.
func (r result) isOversized() bool {
	f := fault.As(r.err)
	return f != nil && f.Oversized
}

// awaitLargerQuota asks in a dry run whether such a pod is still too large. Any other answer is met again in its turn.
func (r *reconcile[T]) awaitLargerQuota() result {
	uid := r.host.GetUID()
	if !r.memory.get(uid).isOversized {
		return done
	}
	trial := r.translated.Object.DeepCopyObject().(T)
	trial.SetName(r.trialName())
	_, err := r.sendFilled(trial, r.remoteAPI.DryRun)
	if tried := r.remoteResult(err, "creating", trial.GetNamespace()); tried.isOversized() {
		return tried
	}
	r.memory.update(uid, func(s *objectState) { s.isOversized = false })
	return done
}
