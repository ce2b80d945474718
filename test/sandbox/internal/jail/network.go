package jail

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	bridge = "lan"
	// lanAddress is the program's own address on a LAN that has no uplink.
	lanAddress = "10.99.0.1"
)

// Address is where clusters reach servers that the program starts.
func (j *Jail) Address() string {
	if j.Privileged() {
		return lanAddress
	}
	return "127.0.0.1"
}

// SecondAddress gives the program one more address on the LAN, beyond those of machines. It needs root.
func SecondAddress() (string, error) {
	address := (lastPort + 1).Address()
	return address, ip(exec.Command, "addr replace "+address+"/24 dev "+bridge)
}

// NetworkPath names the network namespace of the jail in dir, for nsenter --net.
func NetworkPath(dir string) string { return filepath.Join(dir, "net") }

// RunOutside runs cmd with the machine's own network, which downloads need.
func (j *Jail) RunOutside(cmd *exec.Cmd) error {
	if !j.Privileged() {
		return cmd.Run()
	}
	result := make(chan error)
	go func() {
		// Never unlocked: the thread ends with the goroutine and so serves no other.
		runtime.LockOSThread()
		if err := unix.Setns(int(j.outside.Fd()), unix.CLONE_NEWNET); err != nil {
			result <- fmt.Errorf("leaving the sandbox's network: %w", err)
			return
		}
		result <- cmd.Run()
	}()
	return <-result
}

func createNetwork(dir string) error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("creating a network namespace: %w", err)
	}
	thread, err := os.Readlink("/proc/thread-self")
	if err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join("/proc", thread, "ns/net"), NetworkPath(dir)); err != nil {
		return err
	}
	// A bridge with no fixed MAC address takes a port's, and changes it when that port leaves.
	return ip(exec.Command,
		"link set lo up",
		"link add "+bridge+" address 02:00:0a:63:00:01 type bridge",
		"addr add "+lanAddress+"/24 dev "+bridge,
		"link set "+bridge+" up")
}

func joinNetwork(dir string) error {
	network, err := os.Open(NetworkPath(dir))
	if err != nil {
		return fmt.Errorf("no sandbox is running in %s: %w", dir, err)
	}
	defer network.Close()
	return unix.Setns(int(network.Fd()), unix.CLONE_NEWNET)
}

func ip(command func(string, ...string) *exec.Cmd, lines ...string) error {
	cmd := command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", lines, err, bytes.TrimSpace(out))
	}
	return nil
}

// A Port is a machine's place on the LAN.
type Port int

// Address is the IP address of the machine on this port.
func (p Port) Address() string { return fmt.Sprintf("10.99.0.%d", p) }

// Unplug makes the LAN drop every packet to and from the machine. Its link stays up,
// and the neighbour entries are static, so neither side gets an error.
func (p Port) Unplug() error { return ip(exec.Command, "link set "+p.device()+" nomaster") }

// Plug undoes Unplug.
func (p Port) Plug() error { return ip(exec.Command, "link set "+p.device()+" master "+bridge) }

// Route makes the program send what is for a range of addresses to the machine. Other machines get no such route.
func (p Port) Route(cidr string) error {
	return ip(exec.Command, "route replace "+cidr+" via "+p.Address())
}

func (p Port) device() string { return fmt.Sprintf("port%d", p) }

func (p Port) mac() string { return fmt.Sprintf("02:00:0a:63:00:%02x", int(p)) }

func (p Port) neighbour(device string) string {
	return fmt.Sprintf("neigh replace %s lladdr %s dev %s nud permanent", p.Address(), p.mac(), device)
}
