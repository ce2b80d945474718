// Package follow reads containers' logs from the remote, and feeds them to the sinks.
//
// Each run that is wanted has a reader, which works in steps. A step makes one pass over the log, from where the
// hindmost sink stands: it follows the log if its node has room for one more follower, and else reads what is there.
// Every line has a logs.Position, so each sink gets only what it lacks, and a gap shows when the line that it
// stands at does not come again. Between steps a reader holds no goroutine.
//
// The kubelet names neither the pod's UID nor the run in its answer, reports errors in the log's text, and can end or
// stall a stream at any time. So nothing is believed that has not been checked, and all times compared are the remote's.
package follow
