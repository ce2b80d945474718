package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A change that is refused, or has to wait, is held. It ends no workload, and holds up no other change: a sender tries
// all changes at once, and then each by itself. This file remembers how those tries went, and tells the user.

// heldMemory is what is remembered of a workload's held changes. Its maps are replaced, and never changed.
type heldMemory struct {
	// refusals are by the digest of what was tried, so that it is not tried again.
	refusals map[string]result
	// edits has the digests of a job's changes and of their places, grouped by the edit that made them, oldest first.
	edits []sets.Set[string]
	// isTold says that the last word of it was a refusal.
	isTold bool
}

// sending is what one reconcile knows of its tries.
type sending struct {
	tried map[string]result
	held  []translate.HeldChange
}

// isHeld reports whether a change has met an obstacle of its own, rather than a cache that is behind.
func (r result) isHeld() bool { return fault.As(r.err) != nil }

func changeDigest(change string) string { return marks.Digest(16, change) }

// Try sends a change, unless it has been refused before or this reconcile has tried it. It then returns the same answer.
func (r *reconcile[T]) Try(change string, send func() result) result {
	digest := changeDigest(change)
	answer, known := r.sending.tried[digest]
	if !known {
		answer, known = r.memory.get(r.host.GetUID()).held.refusals[digest]
	}
	if !known {
		answer = send()
	}
	if r.sending.tried == nil {
		r.sending.tried = map[string]result{}
	}
	r.sending.tried[digest] = answer
	return answer
}

// Report tells of the last answer to a change. It is done for a refusal, which leaves nothing to wait for.
func (r *reconcile[T]) Report(part translate.Part, answer result) result {
	if !answer.isHeld() {
		return answer
	}
	change := translate.HeldChange{Part: part, Why: fault.As(answer.err)}
	r.sending.held = append(r.sending.held, change)
	if !answer.isRefusal() {
		return answer
	}
	r.Events.Warn(r.host, translate.ChangeRefused, change.Message())
	return done
}

// ByEdit groups a job's unsent changes by the edit that made them, oldest first. Those that it has not seen before are one edit.
func (r *reconcile[T]) ByEdit(changes []merge.Change) (edits [][]merge.Change) {
	uid := r.host.GetUID()
	known := r.memory.get(uid).held.edits
	edits, digests := groupByEdit(changes, known)
	r.memory.update(uid, func(s *objectState) { s.held.edits = digests })
	return edits
}

// groupByEdit has a new value for a place of an older edit count in both. Otherwise the rest of that edit would go without it,
// such as a mount whose volume is refused a second time.
func groupByEdit(changes []merge.Change, known []sets.Set[string]) (edits [][]merge.Change, digests []sets.Set[string]) {
	add := func(belongs func(merge.Change) bool) {
		edit := slices.DeleteFunc(slices.Clone(changes), func(c merge.Change) bool { return !belongs(c) })
		digest := sets.New[string]()
		for _, c := range edit {
			digest.Insert(changeDigest(c.Where()), changeDigest(c.ID()))
		}
		if len(edit) > 0 && !slices.ContainsFunc(digests, digest.Equal) {
			edits, digests = append(edits, edit), append(digests, digest)
		}
	}
	seen := sets.New[string]()
	for _, edit := range known {
		add(func(c merge.Change) bool { return edit.Has(changeDigest(c.Where())) })
		seen = seen.Union(edit)
	}
	add(func(c merge.Change) bool { return !seen.Has(changeDigest(c.ID())) })
	return edits, digests
}

// settleChanges ends a reconcile's tries. It keeps only the refusals that those met, so that an edit which was
// taken back is a new one when it is made again.
func (r *reconcile[T]) settleChanges(sent result) result {
	uid := r.host.GetUID()
	was := r.memory.get(uid).held
	now := heldMemory{edits: was.edits, isTold: was.isTold}
	for digest, answer := range r.sending.tried {
		if answer.isRefusal() {
			if now.refusals == nil {
				now.refusals = map[string]result{}
			}
			now.refusals[digest] = answer
		}
	}
	switch {
	case slices.ContainsFunc(r.sending.held, func(h translate.HeldChange) bool { return h.Why.Terminal }):
		now.isTold = true
	case sent.isDone():
		if now = (heldMemory{}); was.isTold {
			r.Events.TakeBack(r.host, translate.ChangeRefused, translate.ChangeSettled, "no change is refused any more")
		}
	}
	if !was.isEmpty() || !now.isEmpty() {
		r.memory.update(uid, func(s *objectState) { s.held = now })
	}
	return sent
}

func (h heldMemory) isEmpty() bool { return len(h.refusals)+len(h.edits) == 0 && !h.isTold }

// showHeldChanges puts them in the status that is about to be written on a pod. A job's status is its operator's alone.
func (r *reconcile[T]) showHeldChanges(next T) {
	pod, isPod := any(next).(*corev1.Pod)
	if !isPod {
		return
	}
	host := any(r.host).(*corev1.Pod)
	held := r.sending.held
	if r.facts.copy.ended() {
		held = r.refuseLateContainers(host, any(r.copy).(*corev1.Pod))
	}
	translate.ShowHeldChanges(pod, host, held, r.Host.Now())
}

// refuseLateContainers answers kubectl debug on a pod that has ended, which would otherwise wait in silence.
func (r *reconcile[T]) refuseLateContainers(host, copied *corev1.Pod) (held []translate.HeldChange) {
	for _, added := range translate.NewEphemeralContainers(host, copied) {
		change := translate.HeldChange{
			Part: translate.EphemeralPart(added.Name), Why: fault.Refuse("the pod has ended, so no container starts in it; use kubectl debug --copy-to"),
		}
		if held = append(held, change); translate.EphemeralStatus(host, added.Name) == nil {
			r.Events.Warn(host, translate.ChangeRefused, change.Message())
		}
	}
	return held
}
