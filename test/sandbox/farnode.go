package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// FarnodeOptions say how to run farnode.
type FarnodeOptions struct {
	// NodeName defaults to a unique name.
	NodeName string
	// HostKubeconfig and RemoteKubeconfig are paths.
	HostKubeconfig, RemoteKubeconfig string
	// Config is the text of a config file, if there is to be one.
	Config string
	// Flags come last, and so win. Env is added to the environment.
	Flags, Env []string
	// Binary defaults to FarnodeBinary.
	Binary string
	// Dir defaults to the test's working directory.
	Dir string
}

// A Farnode is a "farnode run" process. It is killed when its test ends.
// Signals may be sent from any goroutine, such as a Link's hook.
type Farnode struct {
	NodeName string
	// KubeletAddress and MetricsAddress are host:port, and stay the same across restarts.
	KubeletAddress, MetricsAddress string
	// TempDir is its TMPDIR, unless its options name another.
	TempDir string
	// ConfigFile may be rewritten before a Restart.
	ConfigFile string

	t         T
	args, env []string
	dir       string
	logPath   string

	mu      sync.Mutex
	process *process
}

// FarnodeBinary returns the path of farnode: $FARNODE_BIN, or else a build of the checkout.
// FARNODE_RACE=1 builds it with the race detector.
func (s *Sandbox) FarnodeBinary(t T) string {
	t.Helper()
	path, err := s.farnode()
	check(t, err)
	return path
}

func (s *Sandbox) buildFarnode() (string, error) {
	if path := os.Getenv("FARNODE_BIN"); path != "" {
		return filepath.Abs(path)
	}
	return s.store.Farnode(s.Dir(), os.Getenv("FARNODE_RACE") == "1")
}

// FarnodeWithoutRace is FarnodeBinary for a test that loads a WebAssembly plugin. With the race detector, compiling one
// takes minutes on a busy machine. The unit tests of the plugin runner keep the detector.
func (s *Sandbox) FarnodeWithoutRace(t T) string {
	t.Helper()
	if os.Getenv("FARNODE_RACE") != "1" || os.Getenv("FARNODE_BIN") != "" {
		return s.FarnodeBinary(t)
	}
	path, err := s.store.Farnode(s.tempDir(t), false)
	check(t, err)
	return path
}

// StartFarnode starts farnode and does not wait for its node.
func (s *Sandbox) StartFarnode(t T, options FarnodeOptions) *Farnode {
	t.Helper()
	dir, port := s.tempDir(t), FreePort()
	f := &Farnode{
		NodeName:       cmp.Or(options.NodeName, UniqueName(t)),
		KubeletAddress: hostPort(s.Address(), port),
		MetricsAddress: hostPort(s.Address(), FreePort()),
		TempDir:        dir,
		t:              t,
		env:            append([]string{"TMPDIR=" + dir}, options.Env...),
		dir:            options.Dir,
		logPath:        filepath.Join(dir, "farnode.log"),
	}
	if options.Binary == "" {
		options.Binary = s.FarnodeBinary(t)
	}
	f.args = []string{
		options.Binary, "run", "--node-name", f.NodeName,
		"--kubeconfig", options.HostKubeconfig, "--remote-kubeconfig", options.RemoteKubeconfig,
		"--address", s.Address(), "--port", strconv.Itoa(port), "--metrics-address", f.MetricsAddress,
	}
	f.args = append(f.args, keepIdleSchedulers(t, options.Binary, dir)...)
	if options.Config != "" {
		f.ConfigFile = filepath.Join(dir, "config.yaml")
		check(t, os.WriteFile(f.ConfigFile, []byte(options.Config), 0o600))
		f.args = append(f.args, "--config", f.ConfigFile)
	}
	f.args = append(f.args, options.Flags...)
	f.start()
	t.Cleanup(f.finish)
	return f
}

func (f *Farnode) start() {
	f.t.Helper()
	cmd := exec.Command(f.args[0], f.args[1:]...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), f.env...)
	f.mu.Lock()
	defer f.mu.Unlock()
	p, err := startProcess(cmd, f.logPath)
	check(f.t, err)
	f.process = p
}

func (f *Farnode) current() *process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.process
}

func (f *Farnode) finish() {
	f.Kill()
	if _, report, raced := strings.Cut(f.Log(), "WARNING: DATA RACE"); raced {
		report, _, _ = strings.Cut(report, "==================")
		f.t.Errorf("farnode %s has a data race:%s", f.NodeName, report)
	}
	if f.t.Failed() {
		f.t.Logf("farnode %s, %s", f.NodeName, tail(f.logPath, 60))
	}
}

// Log returns all that farnode has printed, across restarts.
func (f *Farnode) Log() string { return readLog(f.logPath) }

// Running reports whether the process has not exited.
func (f *Farnode) Running() bool { return f.current().running() }

// Wait waits for farnode to exit, and returns its exit code: -1 if a signal killed it.
func (f *Farnode) Wait() int {
	f.t.Helper()
	p := f.current()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		f.t.Fatalf("farnode %s still runs after %s", f.NodeName, Timeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (f *Farnode) Stop() int {
	f.t.Helper()
	f.current().signal(syscall.SIGTERM)
	f.Thaw()
	return f.Wait()
}

// Kill sends SIGKILL and returns when the process is gone.
func (f *Farnode) Kill() { f.current().kill() }

// Restart starts farnode again with the same arguments. If it still runs, it is killed first.
func (f *Farnode) Restart() {
	f.t.Helper()
	f.Kill()
	f.start()
}

// Freeze suspends the process, as a long pause of its machine would.
func (f *Farnode) Freeze() { f.current().signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (f *Farnode) Thaw() { f.current().signal(syscall.SIGCONT) }
