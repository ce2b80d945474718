package check

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var east, west = Actor{Party: Farnode, Host: "a", Node: "east"}, Actor{Party: Farnode, Host: "a", Node: "west"}

func pooled(o *Object) { o.Labels = map[string]string{IDLabel: "a.p", PoolLabel: "yes"} }
func erased(o *Object) {
	o.Labels = map[string]string{IDLabel: "a.p", PoolLabel: "yes", ErasedLabel: "yes"}
}
func job(o *Object)       { o.Kind = "TFJob" }
func suspended(o *Object) { o.Spec.RunPolicy.Suspend = true }
func resumed(o *Object)   { o.Spec.RunPolicy.Suspend = false }

func on(node string) edit { return func(o *Object) { o.Spec.NodeName = node } }

func workerOf(uid types.UID) edit {
	return func(o *Object) {
		as(Worker)(o)
		o.OwnerReferences = []metav1.OwnerReference{{UID: uid}}
	}
}

func jobEnds(message string) edit {
	return func(o *Object) {
		disrupted("", "")(o)
		o.Status.Conditions[0].Type, o.Status.Conditions[0].Message = "Succeeded", message
	}
}

func TestAPoolsPodStartsWhenItsCopyHasANode(t *testing.T) {
	opening := []step{do(user, "create", "host", pooled), do(east, "create", "copy", pooled)}
	placed, handedBack := do(player, "status", "copy", on("real"), running), do(east, "delete", "copy")
	nextRuns := func(l *tale) {
		l.write(west, "create", "next", pooled)
		l.write(player, "status", "next", on("real"), exits(7, "next"))
	}
	arrives := func(node string) step { return do(west, "status", "host", on(node), exits(7, "next")) }
	isLost, removed := do(east, "status", "host", lost), do(stranger, "delete", "copy")
	hostGoes, copyGoes := do(user, "delete", "host", forced, gone), do(player, "delete", "copy", gone)
	evicted := func(l *tale) {
		l.write(stranger, "delete", "copy", deleting)
		l.write(player, "status", "copy", exits(137, "not known"))
		l.write(player, "delete", "copy", gone)
	}
	checkTalesAfter(t, opening, map[string]taleCase{
		"its copy vanishes before the binding": {[]step{placed, do(stranger, "patch", "copy"), removed, isLost}, nil},
		"it is evicted, bound and lost":        {[]step{placed, evicted, do(east, "status", "host", on("east"), lost)}, nil},
		"it moves before it has a node":        {[]step{handedBack, nextRuns, arrives("west")}, nil},
		"the log has only a copy's metadata": {
			[]step{do(system, "patch", "copy", func(o *Object) { o.Kind = "PartialObjectMetadata" }), handedBack, nextRuns, arrives("west")}, nil,
		},
		"a stranger removes the idle copy":  {[]step{removed, isLost}, nil},
		"its record is erased as it moves":  {[]step{do(user, "patch", "host", erased), handedBack, isLost}, nil},
		"the anchor takes its second copy":  {[]step{handedBack, do(west, "create", "next", pooled, gated), do(system, "delete", "next"), isLost}, nil},
		"it goes unbound, and with a grace": {[]step{placed, hostGoes, do(east, "delete", "copy", deleting), copyGoes}, nil},

		"it moves after it has a node":      {[]step{placed, handedBack, nextRuns, arrives("west")}, []Count{StartedTwice}},
		"it is bound to the first member":   {[]step{handedBack, nextRuns, arrives("east")}, []Count{WrongNode}},
		"it is never bound":                 {[]step{handedBack, nextRuns, arrives("")}, []Count{WrongNode}},
		"it is evicted, and lost unbound":   {[]step{placed, evicted, isLost}, []Count{WrongNode}},
		"a hand-back passes for a loss":     {[]step{handedBack, isLost}, []Count{WrongResult}},
		"nobody takes it after a hand-back": {[]step{handedBack}, []Count{Stuck}},
		"harm to an earlier copy is no excuse": {
			[]step{removed, do(west, "create", "next", pooled), do(west, "delete", "next"), isLost}, []Count{WrongResult},
		},
		"an erased record excuses no loss of a run": {
			[]step{placed, do(user, "patch", "host", erased), handedBack, do(east, "status", "host", on("east"), lost)}, []Count{WrongResult},
		},
		"it goes unbound, and its copy is killed": {
			[]step{placed, hostGoes, do(east, "delete", "copy", forced), copyGoes}, []Count{WrongGrace},
		},
	})
}

func TestAPoolsJobStartsAgainOnlyAfterASuspendAndTheEndOfItsPods(t *testing.T) {
	opening := []step{
		do(user, "create", "host", pooled, job), do(east, "create", "copy", pooled, job),
		do(player, "create", "worker", workerOf("copy"), running),
	}
	asked, suspends := do(user, "patch", "host", suspended), do(east, "patch", "copy", suspended)
	podStops := func(l *tale) {
		l.write(player, "status", "worker", exits(0, "stopped"))
		l.write(player, "delete", "worker")
	}
	handedBack, nextStarts := do(east, "delete", "copy"), do(west, "create", "next", pooled, job)
	ends := func(message string) step {
		return func(l *tale) {
			l.write(player, "status", "next", jobEnds("next"))
			l.write(west, "status", "host", jobEnds(message))
		}
	}
	nextWaits, nextResumes := do(west, "create", "next", pooled, job, suspended), do(west, "patch", "next", resumed)
	twice := []Count{StartedTwice}
	checkTalesAfter(t, opening, map[string]taleCase{
		"all is in order":           {[]step{asked, suspends, podStops, handedBack, nextStarts, ends("next")}, nil},
		"the next copy waits":       {[]step{asked, suspends, handedBack, nextWaits, podStops, nextResumes, ends("next")}, nil},
		"the result is not its own": {[]step{asked, suspends, podStops, handedBack, nextStarts, ends("copy")}, []Count{WrongResult}},
		"its pod still runs":        {[]step{asked, suspends, handedBack, nextStarts, podStops, ends("next")}, twice},
		"nobody suspended it":       {[]step{suspends, podStops, handedBack, nextStarts, ends("next")}, twice},
		"its copy never heard":      {[]step{asked, podStops, handedBack, nextStarts, ends("next")}, twice},
		"its copy heard too late":   {[]step{asked, podStops, nextStarts, suspends, handedBack, ends("next")}, twice},
		"its copy was resumed": {
			[]step{asked, suspends, podStops, do(east, "patch", "copy", resumed), handedBack, nextStarts, ends("next")}, twice,
		},
		"its copy had ended": {
			[]step{asked, do(player, "status", "copy", jobEnds("copy")), suspends, podStops, handedBack, nextStarts, ends("next")}, twice,
		},
	})
}

func TestAPodThatNamesANodeMustBeOnThatNode(t *testing.T) {
	opening := []step{do(user, "create", "host"), do(east, "create", "copy"), do(player, "status", "copy", exits(7, "copy"))}
	checkTalesAfter(t, opening, map[string]taleCase{
		"it is":     {[]step{do(east, "status", "host", on("east"), exits(7, "copy"))}, nil},
		"it is not": {[]step{do(east, "status", "host", on("west"), exits(7, "copy"))}, []Count{WrongNode}},
	})
}
