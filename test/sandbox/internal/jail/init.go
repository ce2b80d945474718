package jail

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

func runInit() (int, error) {
	// Namespaces belong to a thread, and the program inherits them from this one.
	runtime.LockOSThread()
	dir := os.Getenv(dirVariable)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return 0, fmt.Errorf("making mounts private: %w", err)
	}
	outside, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return 0, err
	}
	// This needs the machine's /proc, so it comes before our own is mounted.
	if join := os.Getenv(networkVariable); join != "" {
		err = joinNetwork(join)
	} else {
		err = createNetwork(dir)
	}
	if err != nil {
		return 0, err
	}
	if err := mountProc(); err != nil {
		return 0, err
	}
	if err := enterCgroups(dir); err != nil {
		return 0, fmt.Errorf("creating the sandbox's cgroups: %w", err)
	}
	program := self(programRole)
	program.ExtraFiles = []*os.File{outside}
	if err := program.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == program.Process.Pid {
			return shellCode(status), nil
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
	}
}

func mountProc() error {
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return nil
}
