// Package chaos streams workloads through farnode while everything around it fails, and has
// package check judge the outcome. docs/development/chaos.md describes the run.
package chaos

import (
	"flag"
	"regexp"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/sandbox"
)

// restTimeout has room for the minute for which a job that was sent again keeps its name.
const restTimeout = 90 * time.Second

var (
	box *sandbox.Sandbox

	seedFlag     = flag.Uint64("seed", 1, "decides the workloads and the faults")
	durationFlag = flag.Duration("duration", 2*time.Minute, "how long workloads and faults keep coming")
	rateFlag     = flag.Float64("rate", 12, "the most workloads a second, on both hosts together")
	faultsFlag   = flag.String("faults", "", "a regular expression that picks faults by name")
)

func TestMain(m *testing.M) {
	// The links and the watches would otherwise take from the cores that the API servers need.
	debug.SetGCPercent(400)
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}

func TestChaos(t *testing.T) {
	faults, err := regexp.Compile(*faultsFlag)
	if err != nil || *rateFlag <= 0 {
		t.Fatalf("-faults must be a regular expression and -rate positive: %v", err)
	}
	if !box.HasNodes() {
		// This has the sandbox say what is left out, and fails under CI.
		t.Run("network", func(t *testing.T) { box.NeedNodes(t) })
	}
	v := execute(t, startWorld(t), settings{
		seed: *seedFlag, duration: *durationFlag, rate: *rateFlag, faults: faults,
		faultInterval: 5 * time.Second, drainTimeout: restTimeout, network: box.HasNodes(), poolShare: 3,
	})
	v.wantClean(t)
}

// world is the control planes, which several runs may share. With root, the remote also has a real node, for the network's pods.
type world struct {
	remote *sandbox.Cluster
	hosts  [2]*sandbox.Cluster
}

func startWorld(t *testing.T) *world {
	t.Helper()
	w := &world{}
	var starting sync.WaitGroup
	starting.Go(func() { box.FarnodeBinary(t) })
	for name, cluster := range map[string]**sandbox.Cluster{check.Remote: &w.remote, "north": &w.hosts[0], "south": &w.hosts[1]} {
		starting.Go(func() {
			start := box.ControlPlane
			if name == check.Remote && box.HasNodes() {
				start = box.PrivateCluster
			}
			c := start(t, name)
			c.InstallCRDs(t, sandbox.TFJob)
			c.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+sandbox.RecordedNamespace+"}}")
			*cluster = c
		})
	}
	starting.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return w
}

func (w *world) clusters() []*sandbox.Cluster {
	return []*sandbox.Cluster{w.remote, w.hosts[0], w.hosts[1]}
}
