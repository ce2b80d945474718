//go:build bench

// Package bench measures farnode beside the floor, the limit and the peer. docs/reference/performance.md has the method.
//
// Each test is one repeat of some rows of the table, on clusters of its own, so -run picks rows and
// -count repeats them. A missed target shows in the table, and fails no test.
package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

var (
	box *sandbox.Sandbox

	churnFlag    = flag.Duration("churn", 2*time.Hour, "how long TestChurn lasts")
	peerFlag     = flag.Bool("peer", true, "build and measure MultiKueue")
	samplesFlag  = flag.String("samples", "", "a file that gathers the samples of several runs into one table")
	plotFlag     = flag.String("plot", "", "where to write the SVG of latency against load")
	profilesFlag = flag.String("profiles", "", "a directory for farnode's CPU and heap profiles, which slow it")
)

func TestMain(m *testing.M) {
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		// The clients would otherwise take from the cores that the API servers need. farnode keeps its defaults.
		debug.SetGCPercent(400)
		for _, name := range []string{"GOGC", "GOMEMLIMIT"} {
			_ = os.Unsetenv(name)
		}
		flag.Parse()
		if *samplesFlag == "" {
			*samplesFlag = filepath.Join(s.Dir(), "samples.json")
		}
		code := m.Run()
		if err := report(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return code
	})
}

func report() error {
	all, err := readSamples()
	if err != nil {
		return err
	}
	printTable(os.Stdout, all)
	if svg := plot(all); svg != "" && *plotFlag != "" {
		return os.WriteFile(*plotFlag, []byte(svg), 0o644)
	}
	return nil
}
