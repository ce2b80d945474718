package check

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var (
	farnode, neighbour     = Actor{Party: Farnode, Host: "a"}, Actor{Party: Farnode, Host: "b"}
	user, player, stranger = Actor{Party: User}, Actor{Party: Player}, Actor{Party: Stranger}
	system                 = Actor{Party: System}
)

// tale writes the audit log and the final state of a run.
type tale struct {
	writes []Write
	last   map[types.UID]Write
}

type edit func(*Object)

// write acts on an object by its UID. "host", "replacement" and "shadow" are on host "a", and all others on the remote.
func (l *tale) write(by Actor, verb string, uid types.UID, edits ...edit) {
	o := Object{Kind: "Pod", ObjectMeta: metav1.ObjectMeta{Name: "p", UID: uid, Labels: map[string]string{IDLabel: "a.p"}}}
	w := Write{Time: time.Unix(int64(len(l.writes)), 0), Cluster: Remote, By: by,
		Verb: verb, Resource: "pods", Name: "p", Code: 200, UID: uid, Result: &o}
	if last, known := l.last[uid]; known {
		o = *last.Result
	}
	if uid == "host" || uid == "replacement" || uid == "shadow" {
		w.Cluster = "a"
	}
	if verb == "status" {
		w.Verb, w.Subresource = "patch", verb
	}
	// Versions gain a digit on the way, so that an order by text would be wrong.
	o.ResourceVersion = strconv.Itoa(7 + len(l.writes))
	for _, e := range edits {
		e(&o)
	}
	w.Forced = verb == "delete" && o.hasNoGrace()
	l.writes, l.last[uid] = append(l.writes, w), w
	if verb == "delete" && !o.Deleting() {
		delete(l.last, uid)
	}
}

func gated(o *Object)    { o.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "gate"}} }
func ungated(o *Object)  { o.Spec.SchedulingGates = nil }
func deleting(o *Object) { o.DeletionTimestamp = &metav1.Time{} }
func held(o *Object)     { o.Finalizers = []string{"result"} }

func gone(o *Object)    { o.DeletionTimestamp = nil }
func running(o *Object) { o.Status.Phase = corev1.PodRunning }
func forced(o *Object) {
	o.DeletionTimestamp, o.DeletionGracePeriodSeconds = &metav1.Time{}, new(int64(0))
}
func refused(o *Object) {
	o.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "RemoteRefused"}
}
func replacing(o *Object) { o.Labels = map[string]string{IDLabel: "a.q", ReplacesLabel: "a.p"} }

func repeatedJob(o *Object) {
	o.Kind, o.Annotations = "TFJob", map[string]string{"farnode.dev/repeated": "true"}
}

func as(role string) edit { return func(o *Object) { o.Labels = map[string]string{RoleLabel: role} } }

func exits(code int32, message string) edit {
	return func(o *Object) {
		end := &corev1.ContainerStateTerminated{ExitCode: code, Message: message}
		o.Status = corev1.PodStatus{
			Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: end}}},
		}
	}
}

func disrupted(reason, cause string) edit {
	return func(o *Object) {
		o.Status.Reason = reason
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: cause}}
	}
}

func lost(o *Object) {
	exits(137, "not known")(o)
	disrupted("NodeShutdown", "Lost")(o)
}

type step func(*tale)

func do(by Actor, verb string, uid types.UID, edits ...edit) step {
	return func(l *tale) { l.write(by, verb, uid, edits...) }
}

func TestEachCountRisesForItsFaultAndForNothingElse(t *testing.T) {
	ends, arrives := do(player, "status", "copy", exits(7, "copy")), do(farnode, "status", "host", exits(7, "copy"))
	isLost, removed := do(farnode, "status", "host", lost), do(stranger, "delete", "copy", deleting)
	copyGoes, hostGoes := do(farnode, "delete", "copy", gone), do(user, "delete", "host")
	checkTales(t, map[string]taleCase{
		"a result arrives":              {[]step{ends, arrives}, nil},
		"a running workload is deleted": {[]step{hostGoes, copyGoes}, nil},
		"a deleted pod shows how it stopped": {
			[]step{do(user, "delete", "host", deleting), do(farnode, "delete", "copy", deleting), ends, arrives,
				copyGoes, do(farnode, "delete", "host", gone)}, nil,
		},
		"a removed copy is lost":                   {[]step{removed, ends, isLost, copyGoes}, nil},
		"a result goes with the finalizer":         {[]step{ends, do(stranger, "patch", "copy"), do(stranger, "delete", "copy"), isLost}, nil},
		"the host fails a pod itself":              {[]step{do(system, "status", "host", exits(137, "")), copyGoes}, nil},
		"a job that was sent again keeps its name": {[]step{ends, arrives, do(farnode, "patch", "copy", held, repeatedJob, deleting)}, nil},
		"the anchor takes a gated copy":            {[]step{do(system, "delete", "copy", gated, deleting), isLost, copyGoes}, nil},
		"a second copy never runs": {
			[]step{ends, arrives, do(farnode, "create", "second", gated), do(farnode, "delete", "second")}, nil,
		},

		"a second copy runs": {
			[]step{ends, arrives, do(farnode, "create", "second"), do(farnode, "delete", "second")}, []Count{StartedTwice},
		},
		"the exit code is wrong":                        {[]step{ends, do(farnode, "status", "host", exits(1, "copy"))}, []Count{WrongResult}},
		"the result is another copy's":                  {[]step{ends, do(farnode, "status", "host", exits(7, "other"))}, []Count{WrongResult}},
		"a result is made up":                           {[]step{arrives, copyGoes}, []Count{WrongResult}},
		"a result is replaced":                          {[]step{ends, arrives, isLost}, []Count{WrongResult}},
		"a finished copy is called lost":                {[]step{ends, removed, isLost, copyGoes}, []Count{WrongResult}},
		"a healthy copy is called lost":                 {[]step{isLost, copyGoes}, []Count{WrongResult}},
		"a copy that was cut short passes":              {[]step{removed, ends, arrives, copyGoes}, []Count{WrongResult}},
		"the anchor takes a started copy":               {[]step{do(system, "delete", "copy", deleting), isLost, copyGoes}, []Count{WrongResult}},
		"farnode deletes a workload":                    {[]step{do(farnode, "delete", "host"), copyGoes}, []Count{WrongResult}},
		"a result never arrives":                        {[]step{ends}, []Count{WrongResult, Stuck}},
		"a copy outlives its source":                    {[]step{hostGoes}, []Count{Orphan}},
		"a job that was sent again outlives its source": {[]step{do(farnode, "patch", "copy", repeatedJob, deleting), hostGoes}, []Count{Orphan}},
		"a gated copy stays":                            {[]step{ends, arrives, do(farnode, "create", "second", gated)}, []Count{Orphan}},
		"a worker outlives its owner":                   {[]step{ends, arrives, do(player, "create", "worker", as(Worker))}, []Count{Orphan}},
		"a neighbour writes the copy":                   {[]step{ends, arrives, do(neighbour, "patch", "copy")}, []Count{ForeignTouched}},
		"farnode deletes an operator's pod": {
			[]step{ends, arrives, do(player, "create", "worker", as(Worker)), do(farnode, "delete", "worker")}, []Count{ForeignTouched},
		},
		"a foreign object goes indirectly": {
			[]step{ends, arrives, do(stranger, "create", "theirs", as(Foreign)), do(system, "delete", "theirs")},
			[]Count{ForeignTouched},
		},
		"a workload never ends":              {nil, []Count{Stuck}},
		"a workload never finishes deleting": {[]step{do(user, "delete", "host", deleting), copyGoes}, []Count{Stuck}},
		"a copy keeps its finalizer":         {[]step{do(farnode, "patch", "copy", held), ends, arrives}, []Count{Stuck}},
	})
}

func TestFarnodeMayDeleteAnOperatorsPodOnlyAfterAPersonHasDeletedItsShadow(t *testing.T) {
	ends, arrives := do(player, "status", "copy", exits(7, "copy")), do(farnode, "status", "host", exits(7, "copy"))
	made, stopped := do(player, "create", "worker", as(Worker)), do(farnode, "delete", "worker")
	shadowGoes := func(by Actor, likeKubectl bool) step {
		return func(l *tale) {
			l.write(by, "delete", "shadow", as(Worker))
			l.writes[len(l.writes)-1].LikeKubectl = likeKubectl
		}
	}
	touched := []Count{ForeignTouched}
	checkTales(t, map[string]taleCase{
		"a person":              {[]step{ends, arrives, made, shadowGoes(user, true), stopped}, nil},
		"a controller":          {[]step{ends, arrives, made, shadowGoes(user, false), stopped}, touched},
		"farnode itself":        {[]step{ends, arrives, made, shadowGoes(farnode, true), stopped}, touched},
		"an earlier pod's":      {[]step{ends, arrives, shadowGoes(user, true), made, stopped}, touched},
		"another host's person": {[]step{ends, arrives, made, shadowGoes(user, true), do(neighbour, "delete", "worker")}, touched},
	})
}

func TestAnEvictedPodMustEndAsItsCopyStoppedAndBeforeItsReplacementRuns(t *testing.T) {
	const eviction = "EvictionByEvictionAPI"
	runs, evicted := do(player, "status", "copy", running), do(stranger, "delete", "copy", deleting)
	stops, isLost := do(player, "status", "copy", exits(75, "saved"), disrupted("", eviction)), do(farnode, "status", "host", lost)
	shows := func(reason, cause string) step {
		return do(farnode, "status", "host", exits(75, "saved"), disrupted(reason, cause))
	}
	arrives, copyGoes, hostGoes := shows("NodeShutdown", eviction), do(player, "delete", "copy", gone), do(user, "delete", "host", gone)
	replaced := func(l *tale) {
		l.write(user, "create", "replacement", replacing)
		l.write(farnode, "create", "next", replacing)
		l.write(user, "delete", "replacement")
		l.write(farnode, "delete", "next")
	}
	hostForced, killed := do(user, "delete", "host", forced, gone), do(farnode, "delete", "copy", forced)
	checkTales(t, map[string]taleCase{
		"all is in order":           {[]step{runs, evicted, stops, arrives, hostGoes, replaced, copyGoes}, nil},
		"nobody waits after force":  {[]step{runs, do(stranger, "delete", "copy", forced), isLost, hostGoes, replaced, copyGoes}, nil},
		"force reaches the copy":    {[]step{runs, hostForced, killed, replaced, stops, copyGoes}, nil},
		"it ends before its copy":   {[]step{runs, evicted, isLost, stops, copyGoes}, []Count{WrongResult}},
		"its copy is never awaited": {[]step{runs, evicted, isLost, copyGoes}, []Count{WrongResult}},
		"it has another reason":     {[]step{runs, evicted, stops, shows("Evicted", eviction), copyGoes}, []Count{WrongResult}},
		"it has another cause":      {[]step{runs, evicted, stops, shows("NodeShutdown", "Lost"), copyGoes}, []Count{WrongResult}},
		"the replacement is early":  {[]step{runs, do(user, "delete", "host"), replaced, stops, copyGoes}, []Count{Overlap}},
		"its grace is cut short":    {[]step{runs, evicted, killed, stops, arrives, copyGoes}, []Count{WrongGrace}},
		"force does not reach the copy": {
			[]step{runs, hostForced, do(farnode, "delete", "copy", deleting), stops, copyGoes}, []Count{WrongGrace},
		},
		"a copy that lost only its marks is called lost": {
			[]step{do(farnode, "patch", "copy", held), do(stranger, "patch", "copy"), isLost, copyGoes}, []Count{WrongResult},
		},
	})
}

func TestOnlyAdmissionThatNoWriteGetsPastExcusesARefusal(t *testing.T) {
	for admission, want := range map[Admission][]Count{
		{Refuse, Creation}:             nil,
		{DropLabels, EveryWrite}:       nil,
		{Refuse, FirstUpdate}:          {WrongResult},
		{ReplaceAnnotations, Creation}: {WrongResult},
		{DropLabels, FirstUpdate}:      {WrongResult},
		{}:                             {WrongResult},
	} {
		labelled := func(l *tale) { l.last["host"].Result.Labels[AdmissionLabel] = admission.String() }
		steps := []step{labelled, do(farnode, "delete", "copy"), do(farnode, "status", "host", refused)}
		checkTales(t, map[string]taleCase{admission.String(): {steps, want}})
	}
}

// A taleCase is what happens after a workload's copy has become free to run, and the counts that must rise for it.
type taleCase struct {
	steps []step
	want  []Count
}

func checkTales(t *testing.T, cases map[string]taleCase) {
	t.Helper()
	checkTalesAfter(t, []step{do(user, "create", "host"), do(farnode, "create", "copy", gated), do(farnode, "patch", "copy", ungated)}, cases)
}

func checkTalesAfter(t *testing.T, opening []step, cases map[string]taleCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l := &tale{last: map[types.UID]Write{}}
			for _, s := range slices.Concat(opening, c.steps) {
				s(l)
			}
			final := State{}
			for _, w := range l.last {
				final[w.Cluster] = append(final[w.Cluster], w.Result)
			}
			// A log is in the order of replies, which is no order at all.
			slices.Reverse(l.writes)
			report := Run(l.writes, final)
			var got []Count
			for _, count := range Counts {
				for range report.Of(count) {
					got = append(got, count)
				}
			}
			if !slices.Equal(got, c.want) || report.Workloads == 0 || report.Started < report.Workloads-report.Pooled {
				t.Errorf("want %v, got %s: %v", c.want, report, report.Findings)
			}
		})
	}
}

func TestAnAuditEntryYieldsItsObjectAndEnd(t *testing.T) {
	const job = `{"kind":"TFJob","metadata":{"uid":"u","resourceVersion":"1"},"status":{"conditions":[{"type":"Created","status":"True"},`
	for name, c := range map[string]struct {
		subresource, request, reply string
		end                         End
	}{
		"a delete":      {reply: `{"kind":"Status","status":"Success","details":{"uid":"u"}}`},
		"a late delete": {reply: `{"kind":"Pod","metadata":{"uid":"u"},"status":{"phase":"Failed"}}`},
		"an eviction": {
			subresource: "eviction", request: `{"metadata":{"uid":"u"}}`, reply: `{"kind":"Status","metadata":{},"status":"Success"}`,
		},
		"a running job": {reply: job + `{"type":"Succeeded","status":"False"}]}}`},
		"a failed job":  {reply: job + `{"type":"Failed","status":"True","message":"m"}]}}`, end: End{Outcome: Failed, Message: "m"}},
		"a lost job":    {reply: job + `{"type":"Failed","status":"True","reason":"Lost"}]}}`, end: End{Outcome: Lost}},
	} {
		w := Write{Subresource: c.subresource, Code: 200}
		err := w.Decode([]byte(c.request), []byte(c.reply))
		if end := cmp.Or(w.Result, &Object{}).End(); err != nil || w.UID != "u" || end != c.end {
			t.Errorf("%s: got UID %q, end %v and error %v", name, w.UID, end, err)
		}
	}
}
