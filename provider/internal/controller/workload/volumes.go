package workload

import (
	"slices"
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// The steps here are about the twins of a workload's PersistentVolumeClaims. With volumes.provision off, it has none.

// twinName is translate.Rules.TwinName. It remembers each answer, to tell later which claims a copy uses.
func (r *reconcile[T]) twinName(namespace, claim string) string {
	use := translate.ClaimUse{Claim: claim, Twin: r.Volumes.TwinName(namespace, claim)}
	if !slices.Contains(r.namedClaims, use) {
		r.namedClaims = append(r.namedClaims, use)
	}
	return use.Twin
}

func (r *reconcile[T]) hasTwin(namespace, claim string) bool {
	r.noteGuess()
	return r.Volumes.HasTwin(namespace, claim)
}

func (r *reconcile[T]) isOwnClass(class string) bool {
	r.noteGuess()
	return r.Volumes.IsOwnClass(class)
}

func (r *reconcile[T]) noteGuess() {
	if ready, _ := r.Volumes.Ready(); !ready {
		r.guessedVolumes = true
	}
}

func (r *reconcile[T]) usedClaims() []translate.ClaimUse {
	return translate.UsedBy(r.translated.Object, r.namedClaims)
}

// checkVolumes says why this node could not give the workload its claims. It changes nothing, so any member may ask.
func (r *reconcile[T]) checkVolumes() (known bool, problem error) {
	if r.guessedVolumes {
		_, problem = r.Volumes.Ready()
		return problem != nil, problem
	}
	uses := r.usedClaims()
	if len(uses) == 0 {
		return true, nil
	}
	usable, problem := r.Volumes.Check(r.key.Namespace, uses)
	return usable || problem != nil, problem
}

// sendReferences comes once the remote has accepted the copy, and before that can run. A claim that gets a twin is tied to the node for good.
func (r *reconcile[T]) sendReferences() result {
	uses := r.usedClaims()
	if current := r.requireCurrentTwins(uses); !current.isDone() {
		return current
	}
	if provided := r.ensureVolumes(uses); !provided.isDone() {
		return provided
	}
	return resultOf(r.References.Send(r.ctx, r.references))
}

// requireCurrentTwins deletes the gated copy of an earlier attempt if a claim has been made again since, and so has another twin.
func (r *reconcile[T]) requireCurrentTwins(uses []translate.ClaimUse) result {
	if len(uses) == 0 || !r.hasCopy() || r.madeCopy || !r.isGated(r.copy) {
		return done
	}
	// The cache keeps no volumes.
	live, err := r.remoteAPI.Live(r.ctx, r.copy.GetNamespace(), r.copy.GetName())
	switch {
	case err != nil:
		return r.remoteResult(err, "reading", r.copy.GetNamespace()).neverRefusal()
	case isNil(live) || live.GetUID() != r.copy.GetUID() || !r.isGated(live):
		return r.waitUpTo(soon, fault.CopyChanged)
	case len(translate.UsedBy(live, uses)) == len(uses):
		return done
	}
	r.copy = live
	return worst(r.deleteIdleCopy(), r.waitUpTo(time.Second, fault.CopyChanged))
}

// sendsNothingAhead reports whether sendReferences has nothing to do, so that the copy may go on record without it.
func (r *reconcile[T]) sendsNothingAhead() bool {
	return len(r.translated.Needs) == 0 && len(r.usedClaims()) == 0
}

func (r *reconcile[T]) ensureVolumes(uses []translate.ClaimUse) result {
	if len(uses) == 0 {
		return done
	}
	return r.policyResult(r.Volumes.Ensure(r.ctx, r.key.Namespace, uses))
}

// addVolumes makes the twins that an edit is the first to name.
func (r *reconcile[T]) addVolumes(edited T) result {
	// Nothing may hold up a suspend.
	if job, isJob := any(edited).(object); r.guessedVolumes && isJob && !translate.IsSuspended(job) {
		_, problem := r.Volumes.Ready()
		return r.policyResult(false, problem)
	}
	had := translate.UsedBy(r.copy, r.namedClaims)
	added := slices.DeleteFunc(translate.UsedBy(edited, r.namedClaims), func(use translate.ClaimUse) bool { return slices.Contains(had, use) })
	return r.ensureVolumes(added)
}

// requireTwinsForResume keeps a job from going on with the twin of a deleted claim. No host pod protects the claims of a suspended job.
func (r *reconcile[T]) requireTwinsForResume(edited T) result {
	if len(translate.UsedBy(edited, r.namedClaims)) == len(r.namedClaims) {
		return done
	}
	// An overlay, or this very edit, may have removed the others. A refusal by today's config holds up no resume.
	if translated := resultOf(r.translateHost()); translated.isRefusal() {
		return done
	} else if !translated.isDone() {
		return translated
	}
	named := translate.UsedBy(edited, r.namedClaims)
	stale := slices.DeleteFunc(r.usedClaims(), func(use translate.ClaimUse) bool { return slices.Contains(named, use) })
	if len(stale) == 0 {
		return done
	}
	if checked := r.policyResult(r.Volumes.Check(r.key.Namespace, stale)); !checked.isDone() {
		return checked
	}
	return resultOf(fault.Wait(fault.VolumeElsewhere,
		"claim %q has been made again, or is no longer mapped, and the copy still names the earlier one on the remote; make the job again", stale[0].Claim))
}

// isTiedByVolume reports whether this node has some of the workload's data, so that a hand-back would only bring it here again.
func (r *reconcile[T]) isTiedByVolume() bool {
	if r.Volumes == nil {
		return false
	}
	isTranslated := !isNil(r.translated.Object) || r.translateHost() == nil
	return isTranslated && r.Volumes.HasAny(r.key.Namespace, r.usedClaims())
}

// claimChanged looks at a namespace's workloads at once, even at those that have only just failed.
func (c *controller[T]) claimChanged(namespace string) {
	for _, host := range c.hosts.Entries() {
		if host.Key.Namespace == namespace {
			c.memory.endPause(host.Key)
			c.queue.Add(host.Key)
		}
	}
}

// lostVolume reports whether another member has taken one of the workload's claims since this one took the workload.
func lostVolume(taken result, f facts) bool {
	return taken.reason == fault.VolumeElsewhere && !f.recorded
}
