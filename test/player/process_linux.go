package player

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// A Process is the ID of the program in a real pod of the sandbox.
//
// Sockets that are opened in its network have the pod's address and routes. So a test can play the program of a pod
// that only sleeps, and see both ends of a connection: each byte, its time, and whether it ended cleanly. It needs root.
type Process int

// FindProcess returns the process of a running pod that has one container.
func FindProcess(status corev1.PodStatus) (Process, error) {
	if len(status.ContainerStatuses) != 1 || status.ContainerStatuses[0].State.Running == nil {
		return 0, errors.New("the pod's container does not run")
	}
	_, id, _ := strings.Cut(status.ContainerStatuses[0].ContainerID, "://")
	files, _ := filepath.Glob("/proc/[0-9]*/cgroup") // The pattern is valid.
	for _, file := range files {
		if cgroups, err := os.ReadFile(file); err == nil && strings.Contains(string(cgroups), id) && isFirstProcess(filepath.Dir(file)) {
			var p Process
			_, err := fmt.Sscanf(file, "/proc/%d", &p)
			return p, err
		}
	}
	return 0, fmt.Errorf("container %s has no process", id)
}

var firstInItsNamespace = regexp.MustCompile(`(?m)^NSpid:.*\t1$`)

// isFirstProcess tells a container's own process from its children, which may end at any time.
func isFirstProcess(directory string) bool {
	status, _ := os.ReadFile(filepath.Join(directory, "status")) // One that has ended is not it.
	return firstInItsNamespace.Match(status)
}

// File returns the path of one of its files under /proc.
func (p Process) File(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

// Dial connects from the pod to an IP address and port.
func (p Process) Dial(address string, timeout time.Duration) (net.Conn, error) {
	return inNetwork(p, func() (net.Conn, error) { return net.DialTimeout("tcp", address, timeout) })
}

// Listen opens a port on every address of the pod.
func (p Process) Listen(port int) (net.Listener, error) {
	return inNetwork(p, func() (net.Listener, error) { return net.Listen("tcp", fmt.Sprint(":", port)) })
}

// inNetwork moves only the calling thread, and moves it back. A socket stays in the network that it was made in.
func inNetwork[Socket any](p Process, open func() (Socket, error)) (none Socket, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return none, err
	}
	defer own.Close()
	pods, err := os.Open(p.File("ns/net"))
	if err != nil {
		return none, err
	}
	defer pods.Close()
	if err := unix.Setns(int(pods.Fd()), unix.CLONE_NEWNET); err != nil {
		return none, fmt.Errorf("entering the pod's network: %w", err)
	}
	defer func() {
		if err := unix.Setns(int(own.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(fmt.Sprintf("a thread cannot leave a pod's network: %v", err))
		}
	}()
	return open()
}
