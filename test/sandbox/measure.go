package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Usage is what a process has taken of the machine.
type Usage struct {
	CPU time.Duration
	// Resident and Peak are in MiB, and include the pages of the program's file. Private does not.
	Resident, Peak, Private float64
}

// Usage asks the kernel about the running process.
func (f *Farnode) Usage() Usage {
	f.t.Helper()
	return readUsage(f.t, f.procFile("stat"), f.procFile("status"))
}

// Usage asks the kernel about one of the cluster's programs, such as "etcd" or "kube-apiserver".
func (c *Cluster) Usage(t T, program string) Usage {
	t.Helper()
	dir := fmt.Sprint("/proc/", c.pidOf(t, c.daemonNamed(program)))
	return readUsage(t, dir+"/stat", dir+"/status")
}

func readUsage(t T, statFile, statusFile string) (u Usage) {
	t.Helper()
	// The program's name, in brackets, may hold spaces. The times are in ticks of 10 ms.
	_, stat, _ := strings.Cut(readLog(statFile), ") ")
	var user, system int64
	_, err := fmt.Sscan(strings.Join(strings.Fields(stat)[11:13], " "), &user, &system)
	check(t, err)
	u.CPU = time.Duration(user+system) * 10 * time.Millisecond

	status := readLog(statusFile)
	for label, size := range map[string]*float64{"VmRSS:": &u.Resident, "VmHWM:": &u.Peak, "RssAnon:": &u.Private} {
		_, rest, _ := strings.Cut(status, label)
		_, err := fmt.Sscan(rest, size)
		check(t, err)
		*size /= 1024
	}
	return u
}

// ResetPeak makes Usage.Peak start again from what is resident now.
func (f *Farnode) ResetPeak() {
	f.t.Helper()
	check(f.t, os.WriteFile(f.procFile("clear_refs"), []byte("5"), 0))
}

func (f *Farnode) procFile(name string) string {
	f.t.Helper()
	if !f.Running() {
		f.t.Fatalf("farnode %s has exited", f.NodeName)
	}
	return fmt.Sprintf("/proc/%d/%s", f.current().cmd.Process.Pid, name)
}

// StopScheduler ends the scheduler of a ControlPlane, for a test that plays it.
// The cluster can start no operator after that.
func (c *Cluster) StopScheduler(t T) {
	t.Helper()
	p := c.daemonNamed("kube-scheduler")
	check(t, syscall.Kill(c.pidOf(t, p), syscall.SIGKILL))
	<-p.exited
}

// KeepOnlySigner ends all controllers of a ControlPlane but the one that signs certificates, since they would hold every pod
// once more. A namespace that is made after that takes no pod.
func (c *Cluster) KeepOnlySigner(t T) {
	t.Helper()
	p := c.daemonNamed("kube-controller-manager")
	p.replaced.Store(true)
	check(t, syscall.Kill(c.pidOf(t, p), syscall.SIGKILL))
	<-p.exited
	c.daemons = slices.DeleteFunc(c.daemons, func(other *process) bool { return other == p })

	args := slices.DeleteFunc(slices.Clone(p.cmd.Args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "--controllers=") })
	cmd := exec.Command(p.cmd.Path, append(args, "--controllers=certificatesigningrequest-signing-controller")...)
	cmd.Env = p.cmd.Env
	check(t, c.supervise(cmd, p.logPath))
}

func (c *Cluster) daemonNamed(name string) *process {
	return c.daemons[slices.IndexFunc(c.daemons, func(p *process) bool { return p.logPath == c.path(name+".log") })]
}

// pidOf returns the process that runs a daemon's own program.
func (c *Cluster) pidOf(t T, p *process) int {
	t.Helper()
	pid := p.cmd.Process.Pid
	if c.machine != nil {
		// That is nsenter, which would leave its child running.
		_, err := fmt.Sscan(readLog(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)), &pid)
		check(t, err)
	}
	return pid
}
