//go:build unix

package cluster

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// endWithChildren has the end of a command's context kill all that the command has started. Call reap after such an end.
func endWithChildren(cmd *exec.Cmd, onTerminal bool) (reap func()) {
	if onTerminal {
		// A process group of its own could not ask for a password.
		cmd.Cancel = func() error { return killTree(cmd.Process.Pid) }
		return func() {}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// As the first process of a container, farnode inherits the children. Anywhere else the first wait fails.
	return func() {
		for err := error(nil); err == nil && cmd.Process != nil; {
			_, err = syscall.Wait4(-cmd.Process.Pid, nil, 0, nil)
		}
	}
}

func killTree(pid int) error {
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(pid)).Output() // It fails if there are none.
	err := syscall.Kill(pid, syscall.SIGKILL)
	for child := range strings.FieldsSeq(string(children)) {
		if id, err := strconv.Atoi(child); err == nil {
			_ = killTree(id) // It may have exited.
		}
	}
	return err
}
