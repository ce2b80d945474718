package workload

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A restore of the remote's etcd can bring the recorded copy back as it was earlier, under the same UID. Most of that needs
// no step of its own: a status is mirrored, and an edit is sent again, since marks.SentAnnotation has gone back with the spec.
// This file finds the copy that would do its work a second time, and deletes it. Unless it had ended, the workload is then lost.

// progress is what has been seen of a copy that no write can undo.
type progress struct {
	copy types.UID
	node string
	// ungated says that it has been free to run, and deleted that it has been told to stop for good.
	ungated, deleted bool
}

// isUndoneIn reports whether a reading of the same copy lacks some of it.
func (p progress) isUndoneIn(now progress) bool {
	isGatedAgain, isUndeleted := p.ungated && !now.ungated, p.deleted && !now.deleted
	hasLeftNode := p.node != "" && p.node != now.node
	return p.copy == now.copy && (isGatedAgain || isUndeleted || hasLeftNode)
}

// with adds a reading, which may be from a cache that is behind.
func (p progress) with(now progress) progress {
	if p.copy != now.copy {
		return now
	}
	return progress{p.copy, cmp.Or(p.node, now.node), p.ungated || now.ungated, p.deleted || now.deleted}
}

// noteProgress remembers how far the recorded copy has come, and reports whether it has been further.
func (r *reconcile[T]) noteProgress() (undone bool) {
	// A copy that is deleted for a hand-back was idle, and may as well go on.
	isStopping := r.copy.GetDeletionTimestamp() != nil && r.record.HandBack == marks.HandBack{}
	now := progress{copy: r.copy.GetUID(), ungated: true, deleted: isStopping}
	if pod, isPod := any(r.copy).(*corev1.Pod); isPod {
		now.node, now.ungated = pod.Spec.NodeName, !translate.IsGated(pod)
	}
	r.memory.update(r.host.GetUID(), func(s *objectState) {
		undone = s.progress.isUndoneIn(now)
		s.progress = s.progress.with(now)
	})
	return undone
}

// readRollback adds to the facts what this term's memory and the host's status say of a copy's past.
func (r *reconcile[T]) readRollback() {
	f := &r.facts
	if !f.recorded || f.elsewhere {
		return
	}
	undone := r.noteProgress()
	hostPod, isPod := any(r.host).(*corev1.Pod)
	copiedPod, _ := any(r.copy).(*corev1.Pod)
	switch {
	case f.copy.deleting || f.host.deleting:
	case f.copy.ended():
		f.copy.ranAgain = isPod && f.host.ended() && showsAnotherRun(hostPod, copiedPod)
	case f.host.ended():
		// A pod's copy never runs on after its host pod's end, whatever the cause.
		if f.hasOperator && f.host.isOver() && r.lacksHostsEnd() {
			f.recovered = mayRecover(r.kind.definition, any(r.host).(object), r.record)
			f.rolledBack = !f.recovered
		}
	default:
		f.rolledBack = undone || isPod && !r.startIsForged && lacksHostsStart(hostPod, copiedPod)
	}
}

// lacksHostsStart reports whether a host pod says that it has started, while its copy has yet to get a node.
func lacksHostsStart(host, copied *corev1.Pod) bool {
	hasStarted := host.Spec.NodeName != "" && host.Status.StartTime != nil
	return hasStarted && copied.Spec.NodeName == "" && copied.Status.StartTime == nil
}

// lacksHostsEnd makes sure that it is the status which differs, as a definition may also go by the spec.
func (r *reconcile[T]) lacksHostsEnd() bool {
	host, copied := any(r.host).(object), any(r.copy).(object)
	return r.record.Lost || r.kind.definition.Outcome(translate.WithStatus(host, translate.StatusOf(copied))) == kinds.Unfinished
}

// mayRecover reports whether an ended object is a cluster or a service that its own operator called failed. A user's definition
// may take that for an end though the operator tries again. Such a copy repeats no work, and people may be using it.
func mayRecover(d *kinds.Definition, host object, record marks.Record) bool {
	wasLost := record.Lost || kinds.ReadCause(d.Statuses.Failed, translate.StatusOf(host)).Reason == string(fault.Lost)
	return d.IsLongLived() && !wasLost
}

// showsAnotherRun reports whether a copy ended with other containers than those whose end the host has.
func showsAnotherRun(host, copied *corev1.Pod) bool {
	return slices.ContainsFunc(host.Status.ContainerStatuses, func(shown corev1.ContainerStatus) bool {
		return slices.ContainsFunc(copied.Status.ContainerStatuses, func(now corev1.ContainerStatus) bool {
			bothRan := shown.ContainerID != "" && now.ContainerID != ""
			return now.Name == shown.Name && bothRan && now.ContainerID != shown.ContainerID
		})
	})
}

// confirmRollback reads both sides live, since a cache that is behind looks the same, and so does a status that a person wrote.
func (r *reconcile[T]) confirmRollback() result {
	live, err := r.remoteAPI.Live(r.ctx, r.copy.GetNamespace(), r.copy.GetName())
	if err != nil {
		return r.remoteResult(err, "reading", r.copy.GetNamespace()).neverRefusal()
	}
	if isNil(live) || live.GetUID() != r.copy.GetUID() {
		return waitFor(fault.CacheBehind)
	}
	r.copy = live
	if r.readFacts(); !r.facts.rolledBack {
		return done
	}
	host, err := r.hostAPI.Live(r.ctx, r.key.Namespace, r.key.Name)
	if err != nil {
		return resultOf(err)
	}
	if isNil(host) || !sameRecord(host, r.host) || r.kind.reader.ReadHost(host).outcome != r.facts.host.outcome {
		return waitFor(fault.CacheBehind)
	}
	r.startIsForged = !slices.Contains(slices.Collect(marks.WritersOf(host, "status", "startTime")), marks.MirrorManager(r.Config.NodeName))
	r.readFacts()
	return done
}

func (r *reconcile[T]) warnRolledBack() result {
	what := "has gone back to an earlier state, as after a restore of etcd there"
	if r.facts.host.ended() {
		what = "was unfinished again after the job's end, as after a restore of etcd there or a retry by its operator"
	}
	r.Events.Warn(r.host, "RolledBack", fmt.Sprintf("its copy on remote %q %s; farnode has deleted the copy, so that it does not run twice",
		r.Remote.Name, what))
	return done
}

func (r *reconcile[T]) warnRecovered() result {
	r.Events.Warn(r.host, "CopyRecovered", fmt.Sprintf("it has failed here for good, but its copy on remote %q runs on, and gets no edit; "+
		"delete it to stop that, and see that failed in the definition of the plugin %s matches only a final state",
		r.Remote.Name, r.kind.definition.Plugin))
	return done
}
