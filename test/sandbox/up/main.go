// Command up starts the named clusters and keeps them up, so that test runs can reuse them.
package main

import (
	"fmt"
	"os"

	"github.com/farnode/farnode/test/sandbox"
)

func main() {
	names := os.Args[1:]
	if len(names) == 0 {
		names = []string{"host", "east", "west"}
	}
	sandbox.Main(func(box *sandbox.Sandbox) int {
		if err := box.Start(names...); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		fmt.Printf("\nTests reuse these clusters after:\n\n  export %s=%s\n", sandbox.ReuseVariable, box.Dir())
		box.Hold(os.Stdout, names...)
		return 0
	})
}
