// Package workload is the one lifecycle of pods and custom resources.
//
// A reconcile reads the facts of a host object and its copy. A pure function turns those into a
// list of named steps, and the steps are taken in order until one of them has to wait.
//
//	atmostonce.go   why nothing starts twice: the choice of a stage, and the writes that cannot be undone
//	facts.go        what the decisions depend on
//	plan.go         the steps of each stage
//	reconcile.go    the loop that takes them; result.go has what a step returns
//	observe.go      the steps that make the facts trustworthy
//	forward.go      the steps that lead up to a copy, with create.go, fields.go and intent.go
//	turn.go         the wait for room, with decline.go for a pool's workload that this member cannot take
//	handback.go     when and how a claim is given up; latebinding.go has what keeps a pool's pod free for that
//	follow.go       the steps while it runs, with mirror.go
//	                and resources_scale.go and resources_release.go for a copy that scales itself or drops a Secret
//	changes.go      what becomes of a change that is refused or waits; resources_parts.go takes a job's edits apart
//	end.go          the steps after its end, its loss or a deletion; sweep.go has those for stray copies
//	                resources_ended.go and resources_remains.go follow the edits and the pods of a job that has ended
//	deadline.go     how a deadline ends a workload; deadline_clock.go says since when it runs
//	                and resources_ttl.go and resources_foreground.go when a job goes from the host
//	postpone.go     the writes that wait, so that results need not
//	rollback.go     a copy that a restore of the remote has set back; resuspend.go has one that somebody there has resumed
//	placeholder.go  the one step for a DaemonSet's pod that runs nowhere
//	network.go      what a copy needs to reach the host's Services
//	report.go       how a wait or a refusal is shown on the host; status.go writes any status
//	controller.go   the caches, the queue and what wakes it; memory.go has what is remembered between reconciles
//	requeue.go      the order in which workloads are looked at; giveway.go lets new ones pass a flood of statuses
//	kind.go         what the steps need of a kind, which pods*.go and, for custom resources, resources*.go provide
//
// To add a reason to wait, list it in package fault, and return fault.Wait from the step that meets it.
package workload
