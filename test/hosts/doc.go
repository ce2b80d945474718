//go:build hosts

// Package hosts tests what farnode's Node does to the other programs of a host cluster, such as autoscalers, network plugins and
// cloud controllers. They take long to build or change a whole cluster, so only "make test-hosts" runs it.
//
// No cluster starts until a test asks for it. docs/concepts/host.md says which programs are run, and which are reproduced from their source.
package hosts
