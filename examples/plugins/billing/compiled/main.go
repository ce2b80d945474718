// Command compiled is farnode with the billing plugin built in.
package main

import (
	"example.com/farnode-plugins/billing"

	"github.com/farnode/farnode/provider"
)

func main() { provider.Main(billing.Plugin{}) }
