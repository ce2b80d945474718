// Package jail runs the current program so that nothing it starts outlives it.
//
// The program executes itself in a chain of roles:
//
//	launcher    what the user started; it only passes on the exit code
//	supervisor  in a session of its own, so that it survives whatever ends the launcher, and cleans up
//	init        process 1 of new PID, mount, network and cgroup namespaces (root only)
//	program     returns from Enter and does the work
//
// A fifth role, machine, holds the namespaces of one cluster.
package jail

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

const (
	roleVariable    = "FARNODE_SANDBOX_ROLE"
	dirVariable     = "FARNODE_SANDBOX_DIR"
	networkVariable = "FARNODE_SANDBOX_NETWORK"
)

type role string

const (
	launcherRole   role = ""
	supervisorRole role = "supervisor"
	initRole       role = "init"
	programRole    role = "program"
	machineRole    role = "machine"
)

// inheritedFD is the descriptor of the first of exec.Cmd's ExtraFiles.
const inheritedFD = 3

// Jail is the program's view of its confinement.
type Jail struct {
	// Dir is removed when the program has ended.
	Dir string
	// outside is the network namespace that the user started in; nil without root.
	outside *os.File
}

// Enter returns only in the confined program. It calls prepare once, before any confinement.
// If join is the Dir of a running jail, the two share their network.
func Enter(join string, prepare func() error) *Jail {
	var code int
	var err error
	switch current := role(os.Getenv(roleVariable)); current {
	case programRole:
		return inherit()
	case launcherRole:
		err = prepare()
		if err == nil {
			code, err = launch(join)
		}
	case supervisorRole:
		code, err = runSupervisor()
	case initRole:
		code, err = runInit()
	case machineRole:
		err = runMachine()
	default:
		err = fmt.Errorf("unknown %s %q", roleVariable, current)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = max(code, 1)
	}
	os.Exit(code)
	return nil
}

// Privileged reports whether the jail has namespaces, and so can hold machines.
func (j *Jail) Privileged() bool { return j.outside != nil }

func inherit() *Jail {
	j := &Jail{Dir: os.Getenv(dirVariable)}
	for _, name := range []string{roleVariable, dirVariable, networkVariable} {
		_ = os.Unsetenv(name)
	}
	if os.Geteuid() == 0 {
		syscall.CloseOnExec(inheritedFD)
		j.outside = os.NewFile(inheritedFD, "outside network")
	}
	return j
}

func launch(join string) (int, error) {
	lifeline, held, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	supervisor := self(supervisorRole)
	supervisor.Env = append(supervisor.Env, networkVariable+"="+join)
	supervisor.ExtraFiles = []*os.File{lifeline}
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		_ = held.Close()
	}()
	return exitCode(supervisor.Run())
}

func self(r role) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = os.Args
	cmd.Env = append(os.Environ(), roleVariable+"="+string(r))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func exitCode(err error) (int, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return shellCode(exit.Sys().(syscall.WaitStatus)), nil
	}
	return 0, err
}

func shellCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
