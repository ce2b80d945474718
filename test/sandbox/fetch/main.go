// Command fetch installs and builds everything that the tests need.
package main

import (
	"fmt"
	"os"

	"github.com/farnode/farnode/test/sandbox"
)

func main() {
	if err := sandbox.Fetch(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}
