package e2e

import (
	"flag"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

var box *sandbox.Sandbox

// tests and parts bound how many tests, and how many of their subtests, run at once.
var tests, parts chan struct{}

func TestMain(m *testing.M) {
	testing.Init()
	// The tests mostly wait, so the default of one per core is too few. Many more than this starve the API servers. A flag still wins.
	_ = flag.Set("test.parallel", "8")
	flag.Parse()
	limit := flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int)
	tests, parts = make(chan struct{}, limit), make(chan struct{}, limit)
	_ = flag.Set("test.parallel", "10000")
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}

// parallel is t.Parallel for a top-level test. Go's own limit would queue its subtests behind all other tests,
// and its farnodes and clusters would idle, and take CPU, until then.
func parallel(t *testing.T) {
	t.Parallel()
	tests <- struct{}{}
	t.Cleanup(func() { <-tests })
}

// parallelPart is t.Parallel for a subtest, which defers the result.
func parallelPart(t *testing.T) (done func()) {
	t.Parallel()
	parts <- struct{}{}
	return func() { <-parts }
}
