// Package hostquota has the host's ResourceQuotas bind custom resources as they would bind their pods.
//
// The members of a pool share no memory, so the host's API server does the counting: farnode charges a job by creating a quota pod
// that asks for all that the job's pods would, and is never scheduled. The job owns it, and any member can tell from the host's
// objects what it should be. So nothing else is stored, and a hand-back moves nothing.
//
// Most jobs need one quota pod, which makes their charge all or nothing. More are needed for pods of different quota scopes, under
// a LimitRange's maximum, and for a quota on the number of pods. Those of a job that is refused one are deleted again.
// A quota pod that only holds the place of a shadow is called a seat here, and goes when the shadow comes.
//
// These files are pure:
//
//	scope.go    which quotas count a pod
//	rules.go    a namespace's quotas
//	ranges.go   its LimitRanges
//	bill.go     what a job is to be charged, and in which pods
//	running.go  what its pods take on the remote
//	overrun.go  a schedule's run that the quota has no room for
//	pods.go     a quota pod, written and read
//	change.go   what to create and delete to get there
//	line.go     who goes first
//	plan.go     all of that for one namespace, and history.go what it remembers
//
// controller.go answers the lifecycle, reconcile.go gathers what a plan needs, and write.go carries it out.
package hostquota
