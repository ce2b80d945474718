// Package workload is the one lifecycle of pods and custom resources: forward, mirror, update,
// delete, and lose.
//
// Each pass reads a host object and its copy, lets decide pick one step, and takes it. What
// differs between pods and custom resources lies behind the kind interface.
//
// Nothing may start twice, so the caches are never trusted for what cannot be undone:
//
//   - A pod's copy is created behind a gate, which is lifted only after the copy's UID is on the
//     host by compare-and-swap. A repeat or a stale leader makes at worst a copy that never runs.
//   - A custom resource is created under its fixed name, just after a write or a live read of its
//     claim, with a deadline inside the leader's lease. The finalizer keeps the name taken.
//   - A copy counts as gone, and a source as deleted, only after a live read.
//   - Every status write carries the resourceVersion that the decision was based on.
package workload
