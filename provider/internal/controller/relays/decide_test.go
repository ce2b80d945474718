package relays

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
)

var (
	east = marks.Owner{Host: "host-uid", Node: "east"}
	now  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// relaysIn reads relays such as "old, new starting", which are named a, b and so on. One works unless a word says otherwise.
func relaysIn(text string) (relays []observed) {
	for description := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		spec, state, _ := strings.Cut(strings.TrimSpace(description), " ")
		r := observed{&corev1.Pod{}, gateway.TunnelState{Open: true, Since: now}}
		r.Name, r.Annotations = string(rune('a'+len(relays))), map[string]string{marks.RelaySpecAnnotation: spec}
		r.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		r.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "relay", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		switch state {
		case "pending":
			r.Status, r.tunnel = corev1.PodStatus{}, gateway.TunnelState{}
		case "evicted":
			r.Status, r.tunnel = corev1.PodStatus{Phase: corev1.PodFailed}, gateway.TunnelState{}
		case "starting":
			r.Status.Conditions = nil
		case "cut":
			r.tunnel.Open, r.tunnel.Err = false, errors.New("no route")
		case "stopping":
			r.DeletionTimestamp = &metav1.Time{Time: now.Add(time.Second)}
		case "overdue":
			r.DeletionTimestamp = &metav1.Time{Time: now.Add(-time.Second)}
		}
		relays = append(relays, r)
	}
	return relays
}

func namesOf(pods []*corev1.Pod) (names string) {
	for _, pod := range pods {
		names += pod.Name
	}
	return names
}

func TestRelaysAreReplacedWithoutLosingOneThatWorks(t *testing.T) {
	for _, c := range []struct {
		wanted int
		relays string
		create int
		remove string
	}{
		{2, "", 2, ""},
		{2, "new, new pending", 0, ""},
		{2, "new, new stopping", 1, ""},
		{2, "new, new evicted", 1, "b"},
		{1, "new cut, new, new", 0, "ca"},
		{0, "old, old pending, old stopping", 0, "ba"},
		{2, "old, old", 2, ""},
		{2, "old, old pending", 2, "b"},
		{2, "old, old, new starting, new pending", 0, ""},
		{2, "old, old, new, new starting", 0, "b"},
		{2, "old cut, old, new, new starting", 0, "a"},
		{2, "old, old, new, new", 0, "ab"},
	} {
		plan := planChanges(c.wanted, "new", relaysIn(c.relays))
		if plan.create != c.create || namesOf(plan.remove) != c.remove {
			t.Errorf("%d of %q: it creates %d and removes %q", c.wanted, c.relays, plan.create, namesOf(plan.remove))
		}
	}
}

func TestAFullQuotaCostsOneOutdatedRelayAtATime(t *testing.T) {
	for relays, want := range map[string]string{
		"old, old":              "b",
		"old cut, old":          "a",
		"old, old stopping":     "",
		"old, new pending":      "",
		"old, new starting":     "",
		"old, new":              "a",
		"old, new, old overdue": "a",
		"old":                   "a",
		"new":                   "",
		"":                      "",
	} {
		if got := namesOf(makeRoom("new", relaysIn(relays), now)); got != want {
			t.Errorf("%q: it removes %q, want %q", relays, got, want)
		}
	}
}

func TestAQuotaCountsAsFullOnlyAWhileAfterARelayCameOrWent(t *testing.T) {
	full := fault.Wait(fault.QuotaFull, "full")
	var s status
	for i, step := range []struct {
		elapsed time.Duration
		relays  string
		failure error
		stuck   bool
	}{
		{0, "old, old", full, false},
		{roomTimeout, "old, old", full, true},
		{2 * roomTimeout, "old", full, false},
		{3 * roomTimeout, "old", full, true},
		{4 * roomTimeout, "old", errors.New("no route"), false},
		{5 * roomTimeout, "old", full, false},
	} {
		at, relays := now.Add(step.elapsed), relaysIn(step.relays)
		s = statusFrom(2, relays, step.failure).after(s, at)
		if s.isStuck(len(relays), at) != step.stuck || s.isStuck(len(relays)-1, at) {
			t.Errorf("step %d: the status is %+v", i, s)
		}
	}
}

func TestANewRelayTakesTheFirstFreeName(t *testing.T) {
	relays := relaysIn("new stopping, new")
	relays[0].Name, relays[1].Name = east.RelayName(0), east.RelayName(2)
	if got, want := freeNames(east, relays, 2), []string{east.RelayName(1), east.RelayName(3)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARelayThatStaysReadyWithNoTunnelSeemsToBeOnADeadNode(t *testing.T) {
	for _, c := range []struct {
		relay            string
		elapsed, recheck time.Duration
		dead             bool
	}{
		{"new", time.Hour, 0, false},
		{"new pending", time.Hour, 0, false},
		{"new cut", time.Second, deadNodeTimeout - time.Second, false},
		{"new cut", deadNodeTimeout, 0, true},
	} {
		if dead, recheck := relaysIn(c.relay)[0].seemsOnDeadNode(now.Add(c.elapsed)); dead != c.dead || recheck != c.recheck {
			t.Errorf("%q after %s: got %t and %s", c.relay, c.elapsed, dead, recheck)
		}
	}
	unknown := observed{Pod: relaysIn("new")[0].Pod}
	if dead, _ := unknown.seemsOnDeadNode(now); dead {
		t.Error("a relay that the gateway has yet to try seems dead")
	}
}

func TestAWorkloadIsToldWhyNoRelayIsReady(t *testing.T) {
	with := func(status corev1.PodStatus) []observed {
		relays := relaysIn("new pending")
		relays[0].Status = status
		return relays
	}
	waiting := func(reason string, last *corev1.ContainerStateTerminated) []observed {
		return with(corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Image: "farnode:1", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "words"}},
			LastTerminationState: corev1.ContainerState{Terminated: last},
		}}})
	}
	unscheduled := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node"}
	for _, c := range []struct {
		relays  []observed
		failure error
		want    string
	}{
		{relaysIn("new cut, new"), errors.New("forbidden"), ""},
		{relaysIn("new cut"), errors.New("forbidden"), ": forbidden"},
		{relaysIn("new pending, new cut"), nil, ": there is no tunnel: no route"},
		{relaysIn("new stopping"), nil, ": it is starting"},
		{with(corev1.PodStatus{Conditions: []corev1.PodCondition{unscheduled}}), nil, "is not scheduled: no node"},
		{waiting("ContainerCreating", nil), nil, ": it is starting"},
		{waiting("ErrImagePull", nil), nil, "its image farnode:1; see network.relay in farnode's config"},
		{waiting("ImagePullBackOff", nil), nil, "its image farnode:1; see network.relay in farnode's config"},
		{waiting("CrashLoopBackOff", &corev1.ContainerStateTerminated{Message: "unknown command"}), nil, "has exited: unknown command"},
		{waiting("CreateContainerConfigError", nil), nil, "is in CreateContainerConfigError: words"},
	} {
		err := statusFrom(2, c.relays, c.failure).checkReady("east", "borrowed", now)
		if c.want == "" && err == nil {
			continue
		}
		if c.want == "" || fault.As(err) == nil || fault.IsTerminal(err) || !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("got %v, want a wait that ends in %q", err, c.want)
		}
	}
}

func TestOnlyAFirstRelayThatHasJustBecomeReadyMustSettle(t *testing.T) {
	for name, c := range map[string]struct {
		old   status
		waits bool
	}{
		"after a reload":      {status{}, false},
		"the first is Ready":  {statusFrom(2, relaysIn("new starting"), nil), true},
		"the second is Ready": {statusFrom(2, relaysIn("new"), nil), false},
	} {
		first := statusFrom(2, relaysIn("new, new"), nil).after(c.old, now)
		s := statusFrom(2, relaysIn("new, new"), nil).after(first, now)
		if waits := s.checkReady("east", "borrowed", now) != nil; waits != c.waits {
			t.Errorf("%s: it waits: %t", name, waits)
		}
		if err := s.checkReady("east", "borrowed", now.Add(SettleTime)); err != nil {
			t.Errorf("%s: later, %v", name, err)
		}
	}
}

func TestALostRelayKeepsItsRoomBeforeTheQuotaHasRefusedItsSuccessor(t *testing.T) {
	running := &corev1.Pod{}
	evicted := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}
	deleted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}}
	for name, c := range map[string]struct {
		failure error
		pods    []*corev1.Pod
		waits   bool
	}{
		"all are there":                  {nil, []*corev1.Pod{running, running}, false},
		"one was evicted":                {nil, []*corev1.Pod{running, evicted}, true},
		"one is being deleted":           {nil, []*corev1.Pod{running, deleted}, true},
		"one has gone":                   {nil, []*corev1.Pod{running}, true},
		"the quota refuses a successor":  {fault.Wait(fault.QuotaFull, "full"), []*corev1.Pod{running, running}, true},
		"room would not help it to come": {fault.Wait(fault.NameTaken, "taken"), []*corev1.Pod{running}, false},
	} {
		if err := statusFrom(2, nil, c.failure).checkRoom("team", c.pods, time.Now()); (err != nil) != c.waits {
			t.Errorf("%s: got %v, want a wait: %t", name, err, c.waits)
		}
	}
}
