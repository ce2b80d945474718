package chaos

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/chaos/check"
)

const (
	handBackAfter = 2 * time.Second

	clusterKey, poolKey, recordKey = "farnode.dev/cluster", "farnode.dev/pool", "farnode.dev/record"
)

// poolPlan is what the user does with a workload that selects the pool.
type poolPlan struct {
	// prefers is the member that is to try it first, if any.
	prefers string
	// erase is when the user erases the record of a pod, if it has no node then.
	erase time.Duration
	// suspend is how long a job that the script suspends stays so.
	suspend  time.Duration
	reselect reselection
}

// reselection says when a suspended job is given the other member's selector.
type reselection string

const (
	never          reselection = ""
	whileSuspended reselection = "while suspended"
	// atResume is how Kueue admits a job to another flavour.
	atResume reselection = "at resume"
)

// secondName is that of the second member's node, and of the remote namespace that stands for its cluster.
func (r *run) secondName() string { return r.name + "-second" }

// otherMember returns the node of the member that does not have a copy.
func (r *run) otherMember(copied *check.Object) string {
	if copied.Namespace == r.secondName() {
		return r.name
	}
	return r.secondName()
}

// inPool has a story's workloads select the pool, with a fate for each that leads to a hand-back, or close to one.
func (s *installation) inPool(st story, random *rand.Rand) story {
	for i := range st.lives {
		l := &st.lives[i]
		l.pool = &poolPlan{}
		switch {
		case oneIn(random, 4):
		case st.kind == podKind:
			l.script.Unscheduled = 15 * time.Second
			l.script.BoundAtDelete = oneIn(random, 3) && s.faults.MatchString(boundAtDelete)
			if oneIn(random, 4) {
				l.pool.erase = between(random, time.Millisecond, 2*handBackAfter)
			}
		case !st.nameTaken && l.admission == check.Admission{}:
			l.script.Suspends, l.script.Stops = true, between(random, time.Second, 4*time.Second)
			l.pool.suspend, l.pool.reselect = between(random, 0, 5*time.Second), oneOf(random, never, whileSuspended, atResume)
		}
	}
	return st
}

// selectPool returns the body of a workload that selects the pool. A job names the member that it prefers, as a flavour of Kueue does.
func (s *installation) selectPool(kind string, plan *poolPlan, secret string) fields {
	pod := podSpec("", secret)
	selector := fields{poolKey: s.name}
	pod["nodeSelector"] = selector
	if plan.prefers != "" && kind == jobKind {
		selector[clusterKey] = plan.prefers
	} else if plan.prefers != "" {
		pod["affinity"] = corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: clusterKey, Operator: corev1.NodeSelectorOpIn, Values: []string{plan.prefers}}},
			}}},
		}}
	}
	return withPod(kind, pod)
}

// meddle does what the user does to a pool's workload before its end.
func (s *installation) meddle(o *check.Object, l life) error {
	switch {
	case l.pool == nil:
		return nil
	case l.script.Suspends:
		return unlessOvertaken(s.suspendAndResume(o, l.pool))
	case l.pool.erase > 0 && pause(s.ctx, l.pool.erase):
		return unlessOvertaken(s.eraseRecord(o))
	}
	return nil
}

// eraseRecord does what kubectl replace does.
func (s *installation) eraseRecord(o *check.Object) error {
	now, _ := s.workloads.get(o.UID)
	if now == nil || now.Spec.NodeName != "" || now.Annotations[recordKey] == "" {
		return nil
	}
	return s.user.patch(now, fields{"metadata": fields{
		"resourceVersion": now.ResourceVersion, "annotations": fields{recordKey: nil}, "labels": fields{check.ErasedLabel: "yes"},
	}})
}

func (s *installation) suspendAndResume(o *check.Object, plan *poolPlan) error {
	if s.awaitCopy(o, s.hasRunningWorker) == nil {
		return nil
	}
	if err := s.editJob(o, true, ""); err != nil {
		return err
	}
	copied := s.awaitCopy(o, (*check.Object).Suspended)
	if copied == nil {
		return nil
	}
	member := ""
	// A job that was sent twice stays where it is for a quarter of an hour.
	if plan.reselect != never && !copied.WasRepeated() {
		member = s.otherMember(copied)
	}
	if plan.reselect == whileSuspended {
		if err := s.editJob(o, true, member); err != nil {
			return err
		}
	}
	pause(s.ctx, plan.suspend)
	return s.editJob(o, false, member)
}

// editJob leaves the selector as it is if no member is named.
func (s *installation) editJob(o *check.Object, suspend bool, member string) error {
	spec := fields{}
	if member != "" {
		spec = withPod(jobKind, fields{"nodeSelector": fields{clusterKey: member}})["spec"].(fields)
	}
	spec["runPolicy"] = fields{"suspend": suspend}
	return s.user.patch(o, fields{"spec": spec})
}

// awaitCopy returns a copy of a workload that passes a test, or nil if the workload ends first.
func (s *installation) awaitCopy(o *check.Object, test func(*check.Object) bool) *check.Object {
	for pause(s.ctx, 100*time.Millisecond) {
		copies := s.copiesOf(o.ID())
		if at := slices.IndexFunc(copies, test); at >= 0 {
			return copies[at]
		}
		now, gone := s.workloads.get(o.UID)
		if hasEnded := now != nil && now.Ended(); gone || hasEnded {
			break
		}
	}
	return nil
}

func (r *run) copiesOf(id string) []*check.Object {
	return r.copies.list(func(o *check.Object) bool { return o.ID() == id })
}

func (r *run) hasRunningWorker(job *check.Object) bool {
	return job.Running() && len(r.copies.list(func(o *check.Object) bool { return o.OwnedBy(job) && o.Running() })) > 0
}

// cordonSuspended cordons a member on which a suspended job sits.
func (s *installation) cordonSuspended(random *rand.Rand) bool {
	jobs := s.liveCopies((*check.Object).Suspended)
	if len(jobs) == 0 {
		return false
	}
	member := s
	if oneOf(random, jobs...).Namespace == s.secondName() {
		member = s.second
	}
	member.cordoned.Lock()
	defer member.cordoned.Unlock()
	if !s.struck(member.setCordon("true")) {
		return false
	}
	time.Sleep(between(random, time.Second, 3*time.Second))
	return true
}

// keepUncordoned lifts the cordon again and again, since farnode puts it back on a Node that was deleted.
func (s *installation) keepUncordoned() {
	for pause(s.ctx, time.Second) {
		if !s.cordoned.TryLock() {
			continue
		}
		node, err := s.host.Client.CoreV1().Nodes().Get(s.ctx, s.node, metav1.GetOptions{})
		if err == nil && node.Spec.Unschedulable {
			err = s.setCordon("false")
		}
		s.expect(unlessOvertaken(err))
		s.cordoned.Unlock()
	}
}

func (s *installation) setCordon(value string) error {
	patch := []byte(`{"spec": {"unschedulable": ` + value + `}}`)
	_, err := s.host.Client.CoreV1().Nodes().Patch(s.ctx, s.node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// poolSchedules leave the second member's processes to the drills.
func (s *installation) poolSchedules() []schedule {
	links := slices.Concat(s.second.linkFaults(s.second.toRemote), s.second.linkFaults(s.second.toHost))
	return []schedule{
		{"second member's link", s.faultInterval * 2, links},
		{"cordon", s.faultInterval * 2, s.patiently([]fault{{"cordoned-member", 1, s.cordonSuspended}})},
	}
}

func isDrill(name string) bool { return strings.HasSuffix(name, drillSuffix) }
