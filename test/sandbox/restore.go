package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// A Snapshot is a copy of the data of a cluster's etcd.
type Snapshot struct{ dir string }

// Snapshot copies the data of a ControlPlane's etcd, which stands still meanwhile.
func (c *Cluster) Snapshot(t T) Snapshot {
	t.Helper()
	etcd := c.daemonNamed("etcd")
	pid := c.pidOf(t, etcd)
	snapshot := Snapshot{c.sandbox.tempDir(t)}
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
	err := os.CopyFS(snapshot.dir, os.DirFS(c.path("etcd")))
	check(t, syscall.Kill(pid, syscall.SIGCONT))
	// nsenter stops when its child does.
	etcd.signal(syscall.SIGCONT)
	check(t, err)
	return snapshot
}

// Restore stops a ControlPlane, and starts it again from a snapshot. The revision goes back too.
func (c *Cluster) Restore(t T, snapshot Snapshot) {
	t.Helper()
	stopped := c.daemons
	c.daemons = nil
	for _, p := range slices.Backward(stopped) {
		p.replaced.Store(true)
		check(t, syscall.Kill(c.pidOf(t, p), syscall.SIGKILL))
		<-p.exited
	}
	check(t, os.RemoveAll(c.path("etcd")))
	check(t, os.CopyFS(c.path("etcd"), os.DirFS(snapshot.dir)))
	for _, p := range stopped {
		cmd := exec.Command(p.cmd.Path, p.cmd.Args[1:]...)
		cmd.Env = p.cmd.Env
		check(t, c.supervise(cmd, p.logPath))
		if p.logPath == c.path("kube-apiserver.log") {
			check(t, c.awaitAPIServer())
		}
	}
}
