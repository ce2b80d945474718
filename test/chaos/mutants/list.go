package mutants

import "github.com/farnode/farnode/test/chaos/check"

// All are the mutants. docs/development/chaos.md lists their names.
var All = []Mutant{
	{
		Name: "no-gate", Faults: "frozen", Count: check.StartedTwice, File: "translate/pod.go",
		Edits: []Edit{{"pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: marks.Gate})", ""}},
	},
	{
		Name: "no-compare-and-swap", Faults: "frozen", Count: check.StartedTwice, File: "controller/workload/atmostonce.go",
		Edits: []Edit{{`json:"resourceVersion"`, `json:"-"`}},
	},
	{
		Name: "no-lease-deadline", Faults: "frozen", Count: check.StartedTwice, File: "controller/workload/atmostonce.go",
		Edits: []Edit{
			{"context.WithDeadline(ctx, r.Lease.End())", "context.WithCancel(ctx)"},
			// The name that a repeated create keeps is a second guard against the same fault.
			{"= 15 * time.Minute, time.Minute", "= 0 * time.Minute, 0 * time.Minute"},
		},
	},
	{
		Name: "lost-copy-made-again", Faults: "vanished", Count: check.StartedTwice, File: "controller/workload/atmostonce.go",
		Edits: []Edit{{"case f.recorded || f.mayHaveRun:", "case false:"}},
	},
	{
		Name: "hand-back-without-proof", Faults: "bound-at-delete", Pool: true, Count: check.StartedTwice, File: "controller/workload/handback.go",
		Edits: []Edit{{"r.remoteAPI.DeleteUnchanged(r.ctx, r.copy)", "r.remoteAPI.Delete(r.ctx, r.copy, nil)"}},
	},
	{
		Name: "job-moves-before-its-pods-go", Faults: "cordoned", Pool: true, Count: check.StartedTwice, File: "controller/workload/atmostonce.go",
		Edits: []Edit{{"stepMirrorStopping, stepAwaitNoPods)", "stepMirrorStopping)"}, {"steps = append(steps, stepAwaitPods, stepAwaitNoPods)", ""}},
	},
	{
		Name: "no-finalizer", Faults: "kill-after|refused", Count: check.WrongResult, File: "translate/pod.go",
		Edits: []Edit{{"if r.Config.Remote.Finalizer {", "if false {"}},
	},
	{
		Name: "lost-without-live-read", Faults: "remote-silent", Count: check.WrongResult, File: "controller/workload/plan.go",
		Edits: []Edit{{"if needsLiveRead(f) {", "if false {"}},
	},
	{
		Name: "sweep-without-live-read", Faults: "empty-host-cache", Count: check.WrongResult, File: "controller/workload/sweep.go",
		Edits: []Edit{{"r.hostAPI.Live(r.ctx, r.key.Namespace, r.key.Name)", "r.host, error(nil)"}},
	},
	{
		Name: "sigterm-passes-for-success", Faults: "deleted-copy|evicted", Count: check.WrongResult, File: "controller/workload/pods.go",
		Edits: []Edit{{"translate.PodInterruption(copied)", "translate.NotInterrupted"}},
	},
	{
		Name: "copy-matched-by-name", Faults: "kill-after", Count: check.WrongResult, File: "marks/creator.go",
		Edits: []Edit{{"return source.isSameObject(host)", "return source.Namespace == host.Namespace"}},
	},
	{
		Name: "delete-without-uid", Faults: "remote-silent", Count: check.WrongResult, File: "cluster/api.go",
		Edits: []Edit{{"metav1.NewUIDPreconditions(string(object.GetUID()))", "&metav1.Preconditions{}"}},
	},
	{
		Name: "no-sweep", Faults: "sigterm", Count: check.Orphan, File: "controller/workload/sweep.go",
		Edits: []Edit{{"if len(strays) == 0 {", "if len(strays) >= 0 {"}},
	},
	{
		Name: "owner-without-host", Faults: "sigterm", Count: check.ForeignTouched, File: "marks/owner.go",
		Edits: []Edit{
			{"Digest(20, string(o.Host), o.Node)", "Digest(20, o.Node)"},
			{"a[HostClusterAnnotation] == string(o.Host) && ", ""},
		},
	},
	{
		Name: "clone-passes-for-copy", Faults: "cloned", Count: check.ForeignTouched, File: "marks/owner.go",
		Edits: []Edit{{"source.isCopyName(copied.GetName())", "true"}},
	},
	{
		Name: "machinery-stops-workers", Faults: "collected-shadow", Count: check.ForeignTouched, File: "controller/shadow/deletion_decide.go",
		Edits: []Edit{{"return notByKubectl", `return ""`}},
	},
	{
		Name: "result-keeps-finalizer", Faults: "sigterm", Count: check.Stuck, File: "controller/workload/plan.go",
		Edits: []Edit{{"steps = append(steps, stepRemoveFinalizer)\n\tif f.copy.outcome", "if f.copy.outcome"}},
	},
	{
		Name: "no-source-check", Faults: "tunnel-reset", Count: check.StrangerAdmitted, File: "network/gateway/outbound.go",
		Edits: []Edit{
			{"g.awaitSource(stream.Context(), namespace, request.Source)", "podindex.Pair{Host: &corev1.Pod{}}, true"},
			{"import (", `import (corev1 "k8s.io/api/core/v1"`},
		},
	},
}
