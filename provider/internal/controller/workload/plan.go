package workload

import "slices"

// step names one action. reconcile.take says which function performs each.
type step string

// The steps that come before the choice of a stage.
const (
	stepStandIn       step = "show that nothing runs"
	stepAccept        step = "accept"
	stepRestoreRecord step = "restore the record"
	stepReviewClaim   step = "review the claim"
	stepAwaitRemote   step = "await the remote"
	stepAwaitCache    step = "await the cache"
	stepReadCopyLive  step = "read the copy live"
	stepCheckAttempt  step = "check the last attempt"
	stepCheckEnd      step = "check how the copy ended"
)

// The steps up to a running copy.
const (
	stepTranslate      step = "translate"
	stepCharge         step = "charge the host's quotas"
	stepAwaitTurn      step = "await its turn"
	stepClaim          step = "claim"
	stepPrepare        step = "prepare the remote"
	stepTryCreate      step = "try the copy in a dry run"
	stepLiftRefusal    step = "take the refusal off the record"
	stepSendReferences step = "send its Secrets and ConfigMaps"
	stepIntend         step = "record the attempt"
	stepCreate         step = "create the copy"
	stepRequireMarks   step = "require its marks"
	stepRequireFields  step = "require that no field is dropped"
	stepAwaitPlugin    step = "await its plugin"
	stepRecord         step = "record the copy"
	stepAdopt          step = "adopt the copy"
	stepUngate         step = "lift the gate"
	stepNoteStart      step = "note the start"
)

// The steps for a copy that a restore of the remote has set back.
const (
	stepConfirmRollback step = "confirm the rollback live"
	stepWarnRolledBack  step = "warn of the rollback"
	stepWarnRecovered   step = "warn that the copy has recovered"
)

// The steps of a workload that is not tied to the node yet.
const (
	stepCreateAhead    step = "create the gated copy ahead of the claim"
	stepBind           step = "bind the host pod"
	stepAwaitNoPods    step = "await the end of the suspended copy's pods"
	stepDeleteIdleCopy step = "delete the copy if it is still idle"
	stepRelease        step = "release the claim"
	stepKeepClaim      step = "keep the claim"
)

// The steps from then on.
const (
	stepSync            step = "mirror the status and send changes"
	stepMirror          step = "mirror the status"
	stepMirrorStopping  step = "mirror the status while it stops"
	stepFollowEnded     step = "follow the edits and the pods of an ended job"
	stepWarnStillRuns   step = "warn that the copy runs on"
	stepRestoreMarks    step = "restore the copy's marks"
	stepShowStopping    step = "show that the copy is stopping"
	stepAwaitPods       step = "await the end of the copy's pods"
	stepReportLoss      step = "report the loss"
	stepRemoveFinalizer step = "remove the finalizer"
	stepDeleteCopy      step = "delete the copy"
	stepKillCopy        step = "delete the copy with no grace"
	stepStopCopy        step = "delete the copy with the host's grace"
	stepAwaitStop       step = "await the copy's removal"
	stepFailHostPod     step = "fail the host pod"
	stepDeleteHostPod   step = "delete the host pod"
)

// The steps for a deadline that has passed, and for a job that is deleted in the foreground.
const (
	stepFailUnstarted  step = "fail it for its deadline"
	stepStopOverdue    step = "delete the copy for its deadline"
	stepNoteForeground step = "say that the deletion waits"
	stepEndForeground  step = "let the deletion end"
)

// prerequisites are the steps that must be done before the facts are good enough for chooseStage.
func prerequisites(f facts) []step {
	if f.elsewhere || !needsRemote(f) {
		return nil
	}
	if f.isNew() && f.host.placeholder {
		return []step{stepStandIn}
	}
	var steps []step
	if (f.isNew() || f.isCreatedAhead()) && !f.claimed {
		steps = append(steps, stepAccept)
	}
	if f.recordErased && !f.host.deleting && !f.recordMayWait() {
		steps = append(steps, stepRestoreRecord)
	}
	if canHandBack(f) {
		steps = append(steps, stepReviewClaim)
	}
	steps = append(steps, stepAwaitRemote, stepAwaitCache)
	if needsLiveRead(f) {
		steps = append(steps, stepReadCopyLive)
	}
	return steps
}

// needsRemote is false where no copy can matter any more, so that an outage holds up no such deletion.
func needsRemote(f facts) bool {
	endedWithoutCopy := f.copy == nil && f.host.ended() && !f.waitsInForeground()
	deletedWhileNew := f.isNew() && f.host.deleting
	return !endedWithoutCopy && !deletedWhileNew
}

// plan returns the steps of the stage that the facts lead to.
func plan(f facts) []step {
	chosen := chooseStage(f)
	if needsMarks(f, chosen) {
		return slices.Insert(stepsOf(f, chosen), 0, stepRestoreMarks)
	}
	return stepsOf(f, chosen)
}

func needsMarks(f facts, chosen stage) bool {
	if f.copy == nil || chosen == stageRest || chosen == stageForward {
		return false
	}
	needsOwner := f.copy.lacksOwner && chosen == stageFollow && !f.copy.ended()
	return f.copy.unmarked || needsOwner
}

func stepsOf(f facts, chosen stage) []step {
	switch chosen {
	case stageForward:
		if f.failsUnstarted() {
			return []step{stepFailUnstarted}
		}
		if f.turnedOff {
			return []step{stepAwaitPlugin}
		}
		return forwardSteps(f)
	case stageAdopt:
		return []step{stepAdopt}
	case stageStart:
		return []step{stepUngate, stepNoteStart}
	case stageFollow:
		if f.copyIsOverdue() {
			return []step{stepStopOverdue}
		}
		return []step{stepSync}
	case stageBind:
		return []step{stepBind}
	case stageHandBack:
		return handBackSteps(f)
	case stageKeep:
		return []step{stepKeepClaim}
	case stageRest:
		return endedJobSteps(f)
	case stageSettle:
		return settleSteps(f)
	case stageAwait:
		return []step{stepShowStopping, stepAwaitStop}
	case stageLose:
		// The next reconcile finds the host object ended, and lets go of the copy if there is one.
		if f.copy != nil && f.hasOperator {
			return []step{stepAwaitPods, stepReportLoss}
		}
		return []step{stepReportLoss}
	case stageDiscard:
		return discardSteps(*f.copy)
	case stageRollBack:
		return []step{stepDeleteCopy, stepWarnRolledBack}
	case stageStop:
		return stopSteps(f)
	case stageFinish:
		if f.waitsInForeground() {
			return []step{stepEndForeground}
		}
		return finishSteps(f.host)
	default:
		return nil
	}
}

// settleSteps keep the details current, such as the counts that an operator writes after the end, but never another outcome.
func settleSteps(f facts) []step {
	if !f.copy.ended() && !f.hasOperator {
		return discardSteps(*f.copy)
	}
	var steps []step
	if !f.copy.ended() && !f.host.isOver() {
		steps = append(steps, stepWarnStillRuns)
	}
	if f.recovered {
		steps = append(steps, stepWarnRecovered)
	}
	steps = append(steps, stepRemoveFinalizer)
	if f.copy.outcome == f.host.outcome && !f.copy.deleting && !f.copy.ranAgain {
		steps = append(steps, stepMirror)
	}
	return append(steps, endedJobSteps(f)...)
}

// endedJobSteps are for a job that this node may have ended. One that the host's operator has ended is left to that.
func endedJobSteps(f facts) []step {
	if f.hasOperator && f.host.isOver() && !f.elsewhere {
		return []step{stepFollowEnded}
	}
	return nil
}

// discardSteps delete first, so that the name stays taken until the copy can no longer run on.
func discardSteps(copied copyFacts) []step {
	if copied.needsDelete() {
		return []step{stepDeleteCopy, stepRemoveFinalizer}
	}
	return []step{stepRemoveFinalizer}
}

// stopSteps delete the copy with the host's grace period, and keep mirroring until it has stopped.
func stopSteps(f facts) []step {
	if f.host.ended() && !f.copy.stopped {
		// The host gives an ended pod no grace period, which says nothing of what its copy may have.
		return append(discardSteps(*f.copy), stepAwaitStop)
	}
	var steps []step
	started := f.recorded && f.isFreeToRun()
	// What an operator writes about a job that is being deleted says nothing of the job.
	statusCounts := !f.copy.interrupted || !f.hasOperator
	if started && statusCounts && !f.host.ended() {
		steps = append(steps, stepMirrorStopping)
	}
	if f.waitsInForeground() {
		steps = append(steps, stepNoteForeground, stepAwaitPods)
	}
	if f.copy.stopped {
		steps = append(steps, stepRemoveFinalizer)
	}
	if f.host.unbound && f.copy.needsDelete() {
		// The host gives a pod that has no node no grace period either.
		steps = append(steps, stepDeleteCopy)
	} else if !f.host.unbound && (f.copy.needsDelete() || f.graceShortened()) {
		steps = append(steps, stepStopCopy)
	}
	return append(steps, stepAwaitStop)
}

// finishSteps do what a kubelet does for a deleted pod. The host removes anything else by itself.
func finishSteps(host hostFacts) []step {
	if !host.bound && !host.boundElsewhere {
		return nil
	}
	var steps []step
	// Whoever holds a finalizer, as a Job's controller does, waits for a final phase.
	if host.hasFinalizers && !host.ended() {
		steps = append(steps, stepFailHostPod)
	}
	if !host.hasNoGrace() || host.stalled {
		steps = append(steps, stepDeleteHostPod)
	}
	return steps
}
