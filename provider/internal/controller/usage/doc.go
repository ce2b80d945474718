// Package usage counts what the node's pods request, times the time that they run. It makes no request.
//
// The leader's Lease carries a watermark: no time after it has been counted. Each renewal moves it on, and only once the host
// has stored that does the leader count the time between the old mark and the new. A renewal is a compare-and-swap,
// so no two processes ever get the same stretch, and a new leader counts the time in which there was none from the pods' own timestamps.
//
//	run.go         when a pod ran, and what it requested
//	ledger.go      the sums, with no clock
//	meter.go       the watermark; it outlives the terms
//	gate.go        whether the host's pods show the remote's present
//	controller.go  feeds the meter during one term
package usage
