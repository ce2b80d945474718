// Command farnode makes a remote Kubernetes cluster a node of a host cluster.
package main

import "github.com/farnode/farnode/provider"

func main() { provider.Main() }
