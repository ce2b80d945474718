//go:build conformance

package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/farnode/farnode/test/conformance/verdict"
)

const (
	labelFilter = "(Conformance || NodeConformance) && !Slow && !Serial && !Disruptive && !Flaky"
	// needsRegistry matches the specs that pull images.
	needsRegistry = "when running a container with a new image|deployment should support (rollover|proportional scaling)"
	// specCount guards against a filter or a new version that leaves specs out unnoticed.
	specCount = 230
	// failureLimit ends the expected failures, of which one would wait a quarter of an hour. Where they pass, they take a minute.
	failureLimit = 4 * time.Minute
)

var waitsForMinutes = regexp.MustCompile(`\*not\* be restarted|monotonically increasing restart|fail the job early|CronJob should (replace|schedule)`)

// specReport is the part of ginkgo's report on a spec that the verdict needs.
type specReport struct {
	ContainerHierarchyTexts []string
	LeafNodeText            string
	State                   string
	Failure                 struct{ Message string }
	ReportEntries           []struct {
		Name  string
		Value struct{ Representation string }
	}
}

func (s specReport) name() string {
	texts := append(slices.Clone(s.ContainerHierarchyTexts), s.LeafNodeText)
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), " ")
}

// namespaces returns what test/tools/conformance has noted.
func (s specReport) namespaces() (names []string) {
	for _, entry := range s.ReportEntries {
		if entry.Name == "namespace" {
			names = append(names, entry.Value.Representation)
		}
	}
	return names
}

func (r run) listSpecs() []string {
	specs, err := r.ginkgo("list", time.Minute, "--dry-run", "--label-filter="+labelFilter, "--skip="+needsRegistry)
	r.must(err)
	if len(specs) != specCount {
		r.Fatalf("the filter leaves %d specs, want %d", len(specs), specCount)
	}
	return slices.Sorted(maps.Keys(specs))
}

// A lane is one run of ginkgo. The lanes run at the same time.
type lane struct {
	name         string
	maxProcesses int
	limit        time.Duration
	patterns     []string
}

// runSpecs returns a report for each name. The specs that mostly wait start at once, each in a process of its own.
// Otherwise the last of them would add its minutes to the run.
func (r run) runSpecs(names []string, expectedFailures map[string]string) map[string]specReport {
	working := &lane{name: "working", maxProcesses: 10, limit: time.Hour}
	waiting := &lane{name: "waiting", maxProcesses: len(names), limit: time.Hour}
	failing := &lane{name: "failing", maxProcesses: len(names), limit: failureLimit}
	reported := map[string]specReport{}
	for _, name := range names {
		reported[name] = specReport{State: verdict.Skipped}
		l := working
		if expectedFailures[name] != "" {
			l = failing
		} else if waitsForMinutes.MatchString(name) {
			l = waiting
		}
		l.patterns = append(l.patterns, regexp.QuoteMeta(name))
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	for _, l := range []*lane{working, waiting, failing} {
		if len(l.patterns) == 0 {
			continue
		}
		running.Go(func() {
			specs, err := r.ginkgo(l.name, l.limit, fmt.Sprint("--procs=", min(l.maxProcesses, len(l.patterns))),
				"--focus=^Kubernetes e2e suite ("+strings.Join(l.patterns, "|")+")$")
			if err != nil {
				r.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(reported, specs)
		})
	}
	running.Wait()
	return reported
}

// ginkgo writes NAME.log and NAME.json, and returns the specs that it did not skip.
func (r run) ginkgo(name string, limit time.Duration, flags ...string) (map[string]specReport, error) {
	log, err := os.Create(filepath.Join(r.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	report := filepath.Join(r.dir, name+".json")
	if err := os.RemoveAll(report); err != nil {
		return nil, err
	}
	if deadline, ok := r.Deadline(); ok {
		// Ending before the test does leaves a report.
		limit = min(limit, time.Until(deadline)-30*time.Second)
	}
	flags = append(flags, fmt.Sprint("--timeout=", limit), "--grace-period=5s", "--seed=1",
		"--no-color", "--silence-skips", "--output-dir="+r.dir, "--json-report="+name+".json")
	cmd := r.suite.Command(r, r.host, flags...)
	cmd.Stdout, cmd.Stderr = log, log
	// An expected failure fails ginkgo too, so only the report tells.
	runErr := cmd.Run()
	specs, err := readReport(report)
	if err != nil {
		return nil, fmt.Errorf("ginkgo left no report; see %s: %w", log.Name(), errors.Join(runErr, err))
	}
	return specs, nil
}

func readReport(path string) (map[string]specReport, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var suites []struct{ SpecReports []specReport }
	if err := json.Unmarshal(text, &suites); err != nil {
		return nil, err
	}
	specs := map[string]specReport{}
	for _, suite := range suites {
		for _, s := range suite.SpecReports {
			// The suite's own hooks are in no container.
			if len(s.ContainerHierarchyTexts) > 0 && s.State != verdict.Skipped {
				specs[s.name()] = s
			}
		}
	}
	return specs, nil
}
