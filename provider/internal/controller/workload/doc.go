// Package workload is the one lifecycle of pods and custom resources.
//
// A reconcile reads the facts of a host object and its copy. A pure function turns those into a
// list of named steps, and the steps are taken in order until one of them has to wait.
//
//	atmostonce.go   why nothing starts twice: the choice of a stage, and the writes that cannot be undone
//	plan.go         the steps of each stage
//	reconcile.go    the loop that takes them; result.go has what a step returns
//	observe.go      the steps that make the facts trustworthy
//	forward.go      the steps that lead up to a copy
//	follow.go       the steps while it runs
//	end.go          the steps after its end, its loss or a deletion; sweep.go has those for stray copies
//	network.go      what a copy needs to reach the host's Services
//	report.go       how a wait or a refusal is shown on the host
//	kind.go         what the steps need of a kind, which pods*.go and resources*.go provide
package workload
