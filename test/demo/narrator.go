package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/farnode/farnode/test/sandbox"
)

// A narrator tells the person watching what happens, and stands in for a test towards the sandbox.
type narrator struct {
	cleanups []func()
	failed   bool
}

func (n *narrator) step(text string) { fmt.Printf("\n==> %s\n", text) }

// kubectl shows a command as a person would type it, and then its output.
func (n *narrator) kubectl(c *sandbox.Cluster, args ...string) {
	fmt.Printf("\n%s$ kubectl %s\n%s", c.Name, strings.Join(args, " "), c.Kubectl(n, args...))
}

func (n *narrator) apply(c *sandbox.Cluster, manifest string) {
	fmt.Printf("\n%s$ kubectl apply -f - <<EOF\n%sEOF\n", c.Name, manifest)
	c.Apply(n, namespace, manifest)
}

func (n *narrator) Cleanup(f func())                 { n.cleanups = append(n.cleanups, f) }
func (n *narrator) Context() context.Context         { return context.Background() }
func (n *narrator) Failed() bool                     { return n.failed }
func (n *narrator) Helper()                          {}
func (n *narrator) Name() string                     { return "demo" }
func (n *narrator) Logf(format string, args ...any)  { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (n *narrator) Skipf(format string, args ...any) { n.Fatalf(format, args...) }

func (n *narrator) Errorf(format string, args ...any) {
	n.failed = true
	n.Logf("demo: "+format, args...)
}

// Fatalf runs the clean-ups because they print the logs. The sandbox removes everything in any case.
func (n *narrator) Fatalf(format string, args ...any) {
	n.Errorf(format, args...)
	cleanups := n.cleanups
	n.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	os.Exit(1)
}
