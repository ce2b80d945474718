package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/jail"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// ReuseVariable names the environment variable that holds the Dir of a running sandbox.
// With it set, Cluster returns that sandbox's clusters instead of starting new ones.
const ReuseVariable = "FARNODE_SANDBOX"

// T is the part of testing.TB that the sandbox uses, so that a program can stand in for a test.
type T interface {
	Cleanup(func())
	Context() context.Context
	Errorf(format string, args ...any)
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
	Name() string
	Skipf(format string, args ...any)
}

// A Sandbox holds clusters, and ends them when the program ends.
type Sandbox struct {
	jail       *jail.Jail
	store      *programs.Store
	kubernetes programs.Kubernetes
	versions   releases
	busybox    image.Layer
	clusters   onceEach[*Cluster]
	sources    onceEach[string]
	dryRuns    onceEach[string]
	releases   onceEach[string]
	farnode    func() (string, error)
	peer       func() (string, error)

	mu      sync.Mutex
	leftOut []string
}

// Main runs body inside a new sandbox and exits with its result. Call it first thing in main or
// TestMain: the program executes itself again, so whatever comes before Main happens several times.
func Main(body func(*Sandbox) int) {
	s, err := enter()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
	code := body(s)
	s.printLeftOut()
	os.Exit(code)
}

func enter() (s *Sandbox, err error) {
	s = &Sandbox{}
	s.store, err = programs.Open()
	if err != nil {
		return nil, err
	}
	// Installing comes before the jail, where Ctrl-C would kill apt without letting it finish.
	s.jail = jail.Enter(os.Getenv(ReuseVariable), func() error {
		if _, err := chosenReleases(s.store); err != nil {
			return err
		}
		_, err := s.store.Kubernetes(os.Geteuid() == 0)
		return err
	})
	s.store.Run = s.jail.RunOutside
	s.farnode = sync.OnceValues(s.buildFarnode)
	s.peer = sync.OnceValues(func() (string, error) { return s.store.TestProgram(s.Dir(), "peer") })
	if s.versions, err = chosenReleases(s.store); err != nil {
		return nil, err
	}
	s.kubernetes, err = s.store.Kubernetes(s.HasNodes())
	if err != nil || !s.HasNodes() {
		return s, err
	}
	if jail.Hides(s.store.Cache) || jail.Hides(s.Dir()) {
		return nil, errors.New("clusters cannot see /run, /var/lib or /var/log: set FARNODE_CACHE and TMPDIR to directories elsewhere")
	}
	// An MPI launcher is handed kubectl, and runs it in its own image.
	s.busybox, err = image.Busybox(filepath.Join(s.Dir(), "busybox.tar"), filepath.Join(s.kubernetes.Bin, "kubectl"))
	return s, err
}

// Dir is the sandbox's temporary directory. Cluster NAME keeps its logs in Dir/NAME.
func (s *Sandbox) Dir() string { return s.jail.Dir }

// Address is the IP address at which clusters and their pods reach servers that a test starts.
func (s *Sandbox) Address() string { return s.jail.Address() }

// SecondAddress is like Address, for a server that moves. It needs root.
func (s *Sandbox) SecondAddress(t T) string {
	t.Helper()
	s.NeedNodes(t)
	address, err := jail.SecondAddress()
	check(t, err)
	return address
}

// Start starts shared clusters in parallel, ahead of their first use.
func (s *Sandbox) Start(names ...string) error {
	var starts []func() error
	for _, name := range names {
		starts = append(starts, func() error {
			_, err := s.shared(name)
			return err
		})
	}
	return together(starts...)
}

// Cluster returns the shared cluster of this name, and starts it if need be.
// It has a real node if the sandbox HasNodes.
func (s *Sandbox) Cluster(t T, name string) *Cluster {
	t.Helper()
	c, err := s.shared(name)
	check(t, err)
	return c
}

// ControlPlane starts a cluster with no node, for this test alone. Any flags are for its API server.
func (s *Sandbox) ControlPlane(t T, name string, flags ...string) *Cluster {
	t.Helper()
	return s.private(t, name, false, flags...)
}

// PrivateCluster is a ControlPlane with a real node. It needs root.
func (s *Sandbox) PrivateCluster(t T, name string, flags ...string) *Cluster {
	t.Helper()
	s.NeedNodes(t)
	return s.private(t, name, true, flags...)
}

func (s *Sandbox) shared(name string) (*Cluster, error) {
	return s.clusters.do(name, func() (c *Cluster, err error) {
		if kept := os.Getenv(ReuseVariable); kept != "" {
			return s.attach(filepath.Join(kept, name))
		}
		err = programs.Announce("starting cluster "+name, func() error {
			c, err = s.start(name, filepath.Join(s.Dir(), name), s.HasNodes())
			return err
		})
		return c, err
	})
}

func (s *Sandbox) private(t T, name string, node bool, flags ...string) *Cluster {
	t.Helper()
	c, err := s.start(name, s.tempDir(t), node, flags...)
	check(t, err)
	t.Cleanup(c.stop)
	return c
}

func (s *Sandbox) tempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp(s.Dir(), "test-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
