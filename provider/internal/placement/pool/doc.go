// Package pool decides who goes next, and on which member of a pool. It makes no request and reads no clock.
//
// There is no central scheduler. Each member publishes a Member on its Node, works out the same Plan from those and from
// the workloads that wait, and takes its own part of it. A node that is in no pool plans for itself alone.
// Nothing here keeps a workload from starting twice: the claim on its record does that.
//
//	amounts.go   what a workload demands; workload.go has the rest of it, and the order of those that wait
//	room.go      what limits a member, and what is free
//	member.go    what a member publishes
//	filter.go    whether a member could run a workload; labels.go has the part about selectors
//	rank.go      which of several is best
//	plan.go      who goes now; plan_waits.go has for whom room is kept, and what may wake an autoscaler
//	handback.go  whether a workload that has not started is better off elsewhere
//	explain.go   the words for a wait
package pool
