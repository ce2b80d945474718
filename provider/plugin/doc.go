// Package plugin is what a farnode plugin imports. It needs only the standard library.
//
// A [Plugin] sees each workload on its way from the host to the remote, and may change or refuse
// the copy. One that is also a [StatusAdjuster] sees the status on its way back, and one that is
// a [KindLimiter] sees only some kinds. The same value runs in three forms:
//
//	provider.Main(p)                // compiled into a farnode of your own
//	wasm.Main(p)                    // a WebAssembly module for the stock farnode
//	sidecar.Serve(ctx, address, p)  // a gRPC server beside the stock farnode
//
// Calls are concurrent, and are repeated for the same workload. Give the same answer to the same
// request, or farnode takes the difference for an update. An error, a panic or a call that outlasts
// its context makes that one workload wait, and farnode tries again.
//
// The interfaces will not change. New abilities come as fields of the requests, and as further
// optional interfaces.
package plugin
