package sandbox

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Ports come from below the kernel's ephemeral range, and each is handed out once, so that neither
// an outgoing connection nor another test takes one before its server listens, or while it restarts.
const firstPort, portCount = 12000, 18000

var (
	portOffset = rand.IntN(portCount)
	portsTaken atomic.Int64
)

// FreePort returns a TCP port that nothing in the sandbox listens on.
func FreePort() int {
	// A process that is forked meanwhile would hold the probe's socket until it has started.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range portCount {
		port := firstPort + (portOffset+int(portsTaken.Add(1)))%portCount
		if listener, err := net.Listen("tcp", hostPort("", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
	panic("sandbox: no TCP port is free")
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
