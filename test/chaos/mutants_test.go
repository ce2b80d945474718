//go:build mutants

package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/chaos/mutants"
)

func TestEachBrokenSafeguardIsCaught(t *testing.T) {
	w := startWorld(t)
	aimed := func(faults, binary string) settings {
		s := settings{
			seed: *seedFlag, duration: 20 * time.Second, rate: 6, faults: regexp.MustCompile(faults),
			faultInterval: 2 * time.Second, drainTimeout: 25 * time.Second, aimed: true, binary: binary,
		}
		if faults == "frozen" {
			// One freeze fills a run, so what counts is how much is in flight at its start.
			s.duration, s.rate = 7*time.Second, 16
		}
		if faults == "remote-silent" {
			// A silence lasts for most of a run, so what counts is how much the cache holds when it begins.
			s.rate, s.faultInterval = 14, 4*time.Second
		}
		return s
	}
	t.Run("control", func(t *testing.T) {
		t.Parallel()
		s := aimed("frozen|-copy", "")
		// Only the control has to come to rest.
		s.drainTimeout = restTimeout
		execute(t, w, s).wantClean(t)
	})
	t.Run("control-with-a-pool", func(t *testing.T) {
		t.Parallel()
		s := aimed("bound-at-delete|cordoned", "")
		s.drainTimeout, s.poolShare = restTimeout, 10
		execute(t, w, s).wantClean(t)
	})
	for _, m := range mutants.All {
		t.Run(m.Name, func(t *testing.T) {
			t.Parallel()
			s := aimed(m.Faults, buildMutant(t, m))
			if m.Pool {
				s.poolShare = 10
			}
			if m.Name == "no-compare-and-swap" {
				// Its second copy can be made only once the first has gone, and while the host pod is still there.
				s.rate, s.fleeting = 30, true
			}
			if slices.Contains(check.NetworkCounts, m.Count) {
				box.NeedNodes(t)
				// Its traffic flows from the start, and needs no workload.
				s.network, s.duration, s.rate = true, 4*time.Second, 1
			}
			found := execute(t, w, s).Of(m.Count)
			if len(found) == 0 {
				t.Fatalf("%q stayed at 0", m.Count)
			}
			t.Logf("caught %d times, such as %s", len(found), found[0])
		})
	}
}

// buildMutant leaves the checkout as it is.
func buildMutant(t *testing.T, m mutants.Mutant) (binary string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs("../..")
	must(err)
	source, err := m.Apply(root)
	must(err)
	dir := t.TempDir()
	mutated, overlay, binary := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "farnode")
	must(os.WriteFile(mutated, source, 0o600))
	replacements, err := json.Marshal(fields{"Replace": fields{m.Path(root): mutated}})
	must(err)
	must(os.WriteFile(overlay, replacements, 0o600))

	cmd := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", binary, "./cmd/farnode")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0", "GOGC=400")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the mutant: %v\n%s", err, output)
	}
	return binary
}
