// Package budgets keeps the host's PodDisruptionBudgets in force when a real node of the remote is drained.
//
// The remote decides an eviction alone, so each budget that covers a pod of the node has a twin there, whose minAvailable
// farnode works out from the host's objects. The evictions that the budget has left are its allowance. Nodes share no
// memory, so each divides it by the same rule, in allowance.go. They see a change at different moments, so a twin
// closes at once and opens late, in gate.go.
//
// Nothing but the host's budgets is watched until one covers a pod of the node.
package budgets
