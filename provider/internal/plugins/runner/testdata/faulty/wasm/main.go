// Command wasm is the faulty plugin as a WebAssembly module.
package main

import (
	"github.com/farnode/farnode/provider/internal/plugins/runner/testdata/faulty"
	"github.com/farnode/farnode/provider/plugin/wasm"
)

func main() { wasm.Main(faulty.Plugin{}) }
