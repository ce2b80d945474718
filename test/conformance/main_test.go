//go:build conformance

// Package conformance runs Kubernetes' own end-to-end specs on a host whose only node is farnode.
// docs/development/conformance.md has the method and the results. Only "make conformance" runs it.
package conformance

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/test/conformance/verdict"
	"github.com/farnode/farnode/test/sandbox"
)

var (
	onlyConfig = flag.String("config", "", "run only this config: permissive or defaults")
	focus      = flag.String("focus", "", "run only the specs whose names match this regular expression")
	reports    = flag.String("reports", "../../bin/conformance", "the directory for logs and reports")

	box *sandbox.Sandbox
)

func TestMain(m *testing.M) {
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}

// A run is the suite under one config.
type run struct {
	*testing.T
	config       string
	suite        sandbox.Suite
	host, remote *sandbox.Cluster
	// dir gets the logs and reports.
	dir string
}

func TestKubernetesOwnSpecsPassThroughFarnode(t *testing.T) {
	if !box.HasNodes() {
		t.Fatal("this needs root, for a real kubelet")
	}
	names := slices.Sorted(maps.Keys(configs))
	if *onlyConfig != "" {
		if !slices.Contains(names, *onlyConfig) {
			t.Fatalf("there is no config %q: use one of %q", *onlyConfig, names)
		}
		names = []string{*onlyConfig}
	}
	focused, err := regexp.Compile(*focus)
	if err != nil {
		t.Fatalf("the focus: %v", err)
	}
	suite, remote := box.Suite(t), box.Cluster(t, "remote")
	suite.LoadImages(t, remote)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, err := filepath.Abs(filepath.Join(*reports, name))
			r := run{t, name, suite, box.ControlPlane(t, name), remote, dir}
			r.must(err)
			r.must(os.MkdirAll(dir, 0o755))
			r.test(focused)
		})
	}
}

func (r run) test(focused *regexp.Regexp) {
	names := r.listSpecs()
	reasons := r.expectedFailures(names)
	names = slices.DeleteFunc(names, func(name string) bool { return !focused.MatchString(name) })
	if len(names) == 0 {
		r.Fatalf("no spec matches the focus %q", focused)
	}
	r.startFarnode()
	pods := r.watchPods()
	r.Logf("running %d specs, with logs in %s", len(names), r.dir)
	reported := r.runSpecs(names, reasons)

	var specs []verdict.Spec
	for _, name := range names {
		s := reported[name]
		specs = append(specs, verdict.Spec{Name: name, State: s.State, Failure: s.Failure.Message, Pods: pods.in(s.namespaces())})
	}
	v := verdict.Judge(specs, reasons)
	for _, problem := range v.Problems {
		r.Errorf("%.900s", problem)
	}
	r.Logf("passed with pods of which none had a copy:\n%s", strings.Join(v.WithoutCopies, "\n"))
	r.Logf("%s: %d of %d specs pass: %d with copies, %d with pods but no copy, %d with no pod. %d fail as expected",
		r.config, v.Passed(), len(specs), len(v.WithCopies), len(v.WithoutCopies), len(v.WithoutPods), len(v.AsExpected))
}

func (r run) expectedFailures(names []string) map[string]string {
	text, err := os.ReadFile("expected-failures.yaml")
	r.must(err)
	var list []verdict.Expected
	r.must(yaml.UnmarshalStrict(text, &list))
	reasons, err := verdict.Reasons(list, r.config, names)
	r.must(err)
	return reasons
}

func (r run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
