// Package check judges a chaos run by the API servers' audit logs, the final state, and what arrived on each connection.
//
// It shares no code with farnode, and takes no result on farnode's word. It relates a copy to its
// source by a label that the run puts on each workload, and a result to the copy that produced it
// by that copy's UID, which the played kubelet and operator put in the result's message.
package check
