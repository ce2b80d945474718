// Package test is the module of everything that needs a real cluster. The unit tests are beside the code.
// docs/development/testing.md says how to run each part.
//
// The suites:
//
//	e2e    one file or more for each feature; its doc.go is the map
//	chaos  workloads under random faults, with the checker in check and the broken safeguards in mutants
//	bench  latency, throughput and memory
//	heavy  real Spark, PyTorch and metrics-server, whose images take gigabytes
//	demo   make demo
//
// What they share:
//
//	sandbox  real clusters on one machine, and links between them that fail on request
//	player   plays the remote's scheduler, kubelet and operators, for chaos and bench
//	standin  plays Dask's operator
//	tools    the pinned versions of etcd and the operators
package test
