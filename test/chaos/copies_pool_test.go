package chaos

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

// This file plays what gives a pool cause for a hand-back: a scheduler that finds no node, and an operator that suspends.

const boundAtDelete = "bound-at-delete"

// holdsBack reports whether the scheduler leaves a pod without a node. It does so with the first copy of a workload, for a while.
func (r *run) holdsBack(o *check.Object, s script) bool {
	drillWentAstray := isDrill(o.Name) && o.Namespace != r.secondName()
	if s.Unscheduled == 0 || o.Spec.NodeName != "" || drillWentAstray {
		return false
	}
	first, known := r.unscheduled.LoadOrStore(o.ID(), o.UID)
	if !known {
		r.background.Go(func() { r.expect(unlessOvertaken(r.scheduleLate(o, s.Unscheduled))) })
	}
	return first == o.UID
}

// scheduleLate places the pod in the end, since one that was bound on the host at once cannot move.
func (r *run) scheduleLate(o *check.Object, delay time.Duration) error {
	err := r.played.patch(o, fields{"metadata": fields{"resourceVersion": o.ResourceVersion}, "status": fields{"conditions": []fields{{
		"type": corev1.PodScheduled, "status": corev1.ConditionFalse, "reason": corev1.PodReasonUnschedulable, "message": "no node has room",
	}}}}, "status")
	if unlessOvertaken(err) != nil || !pause(r.ctx, delay) {
		return err
	}
	if now, _ := r.copies.get(o.UID); now == nil || now.Deleting() {
		return nil
	}
	return player.Bind(r.ctx, r.played.typed, o, r.name)
}

// bindAtDelete holds up the delete of a copy with no node until that copy runs, if its script says so.
func (s *installation) bindAtDelete(e *sandbox.Exchange) {
	if e.Verb != "delete" || e.Object.Resource != "pods" {
		return
	}
	for _, o := range s.copies.list(func(o *check.Object) bool { return o.Namespace == e.Object.Namespace && o.Name == e.Object.Name }) {
		script, err := scriptOf(o)
		isIdle := o.Free() && !o.Deleting() && o.Spec.NodeName == ""
		if err != nil || !script.BoundAtDelete || !isIdle {
			continue
		}
		began := time.Now()
		if !s.struck(player.Bind(s.ctx, s.played.typed, o, s.name)) {
			continue
		}
		s.within(2*time.Second, func() bool {
			now, _ := s.copies.get(o.UID)
			return now == nil || now.Running() || now.Ended()
		})
		s.injected.add(entry{s.host.Name, "object", boundAtDelete, began, time.Now()})
	}
}

// suspend does what the operator does for a suspended job: it says so, and deletes the pods, which take their time to stop.
func (r *run) suspend(job *check.Object) error {
	r.player.Forget(job.UID)
	r.suspended.Store(job.ID(), nil)
	if job.Deleting() || !job.Running() {
		return nil
	}
	var errs []error
	for _, worker := range r.copies.list(func(o *check.Object) bool { return o.OwnedBy(job) && !o.Deleting() }) {
		errs = append(errs, unlessOvertaken(r.played.delete(worker, false)))
	}
	return errors.Join(append(errs, unlessOvertaken(r.played.patch(job, fields{
		"metadata": fields{"resourceVersion": job.ResourceVersion},
		"status":   fields{"conditions": []fields{{"type": "Suspended", "status": corev1.ConditionTrue}}},
	}, "status")))...)
}

// runTime has a job that is to be suspended run until then, and its pods, which have no ID, until they are deleted.
func (r *run) runTime(o *check.Object, s script) time.Duration {
	if !s.Suspends {
		return s.Runs
	}
	if _, was := r.suspended.Load(o.ID()); !was {
		return 24 * time.Hour
	}
	return s.Runs
}

// workerName differs for each run of a job that is suspended, since the last run's pod may still be stopping.
func workerName(job *check.Object, s script) string {
	if s.Suspends {
		return fmt.Sprintf("%s-worker-%.5s-%d", job.Name, job.UID, job.Generation)
	}
	return job.Name + "-worker"
}
