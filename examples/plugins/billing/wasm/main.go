// Command wasm is the billing plugin as a WebAssembly module. Build it with GOOS=wasip1 GOARCH=wasm.
package main

import (
	"example.com/farnode-plugins/billing"

	"github.com/farnode/farnode/provider/plugin/wasm"
)

func main() { wasm.Main(billing.Plugin{}) }
