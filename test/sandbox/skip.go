package sandbox

import (
	"fmt"
	"os"
	"slices"
)

// HasNodes reports whether clusters can have real nodes and networks of their own, which takes root.
func (s *Sandbox) HasNodes() bool { return s.jail.Privileged() }

// NeedNodes skips the test unless the sandbox HasNodes. Under CI=true it fails the test instead.
func (s *Sandbox) NeedNodes(t T) {
	t.Helper()
	if s.HasNodes() {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("this needs root, and CI=true allows no skips")
	}
	s.mu.Lock()
	s.leftOut = append(s.leftOut, t.Name())
	s.mu.Unlock()
	t.Skipf("needs root, for a real kubelet or a private network")
}

func (s *Sandbox) printLeftOut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.leftOut) == 0 {
		return
	}
	fmt.Println("\nThese tests were left out, because a real kubelet or a private network needs root:")
	for _, name := range slices.Sorted(slices.Values(s.leftOut)) {
		fmt.Println("  " + name)
	}
}
