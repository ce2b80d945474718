// Package wasm makes a plugin a WebAssembly module:
//
//	func main() { wasm.Main(myPlugin) }
//
//	GOOS=wasip1 GOARCH=wasm go build -o my-plugin.wasm
//
// farnode runs the module afresh for each call, so it remembers nothing. It has a clock and random
// numbers, and no files, network or environment.
package wasm

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/plugin"
)

// Main answers the one request on standard input.
func Main(p plugin.Plugin) {
	// What the plugin prints must not get into the answer.
	answers := os.Stdout
	os.Stdout = os.Stderr
	request, err := io.ReadAll(os.Stdin)
	if err == nil {
		_, err = answers.Write(protocol.Serve(context.Background(), p, request))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
