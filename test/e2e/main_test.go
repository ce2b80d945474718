// Package e2e tests farnode on real clusters. Its tests run in parallel and share the clusters
// host, east and west, each of which starts when it is first asked for.
package e2e

import (
	"flag"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	testing.Init()
	// The tests mostly wait, so the default of one per core is too few. Many more than this starve the API servers. A flag still wins.
	_ = flag.Set("test.parallel", "8")
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}
