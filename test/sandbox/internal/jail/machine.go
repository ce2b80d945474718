package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	ownPort   Port = 1
	firstPort Port = 10
	lastPort  Port = 150
)

// privateDirs are where the kubelet, containerd and CNI plugins write whatever their flags say.
var privateDirs = []string{"/run", "/var/lib", "/var/log"}

// kernelSettings are machine-wide, and a kubelet sets those that differ. It is shown copies.
var kernelSettings = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// A Machine is a set of PID, mount and network namespaces, plugged into the LAN.
type Machine struct {
	Port   Port
	holder *exec.Cmd
}

// StartMachine creates a machine, which sees the same files as the program
// except for an empty /run, /var/lib and /var/log, held in memory.
func StartMachine() (*Machine, error) {
	m := &Machine{holder: self(machineRole)}
	m.holder.Stdout = nil
	m.holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	ready, err := m.holder.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := m.holder.Start(); err != nil {
		return nil, err
	}
	_, err = io.ReadFull(ready, make([]byte, 1))
	if err == nil {
		err = m.connect()
	}
	if err != nil {
		m.Stop()
		return nil, fmt.Errorf("starting a machine: %w", err)
	}
	return m, nil
}

// Hides reports whether path is invisible inside a machine.
func Hides(path string) bool {
	for _, dir := range privateDirs {
		if strings.HasPrefix(path, dir+"/") {
			return true
		}
	}
	return false
}

// Command prepares a command that runs on the machine.
func (m *Machine) Command(name string, args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(m.holder.Process.Pid), "--pid", "--mount", "--net", name}
	return exec.Command("nsenter", append(enter, args...)...)
}

// Stop ends every process on the machine.
func (m *Machine) Stop() {
	_ = m.holder.Process.Kill()
	_ = m.holder.Wait()
}

// connect takes the first free port. The kernel refuses a second device of one name,
// which settles races, also with other programs that joined this network.
func (m *Machine) connect() error {
	for m.Port = firstPort; ; m.Port++ {
		err := ip(exec.Command, fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %d",
			m.Port.device(), m.Port.mac(), m.holder.Process.Pid))
		if err == nil {
			break
		}
		if m.Port == lastPort || !strings.Contains(err.Error(), "exists") {
			return err
		}
	}
	return errors.Join(
		ip(exec.Command, "link set "+m.Port.device()+" master "+bridge+" up", m.Port.neighbour(bridge)),
		ip(m.Command, "link set lo up", "addr add "+m.Port.Address()+"/24 dev eth0", "link set eth0 up",
			"route add default dev eth0", ownPort.neighbour("eth0")))
}

func runMachine() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return fmt.Errorf("making mounts shared: %w", err)
	}
	if err := mountProc(); err != nil {
		return err
	}
	for _, dir := range privateDirs {
		// The size reserves nothing. It is the node's ephemeral storage, of which an MPI launcher requests 5Gi.
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size=256g"); err != nil {
			return fmt.Errorf("mounting %s: %w", dir, err)
		}
	}
	for name, value := range kernelSettings {
		standIn := filepath.Join("/run", filepath.Base(name))
		if err := os.WriteFile(standIn, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := unix.Mount(standIn, "/proc/sys/"+name, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("covering %s: %w", name, err)
		}
	}
	// With SIGCHLD ignored, the kernel reaps the container shims that process 1 inherits.
	signal.Ignore(syscall.SIGCHLD)
	fmt.Println("ready")
	for {
		_ = unix.Pause()
	}
}
