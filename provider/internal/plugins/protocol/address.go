package protocol

import (
	"fmt"
	"net/netip"
	"strings"
)

// Endpoint splits a sidecar's address for net.Dial or net.Listen. Calls carry whole workloads
// with no TLS or login, so the address must not lead out of the pod.
func Endpoint(address string) (network, location string, err error) {
	if path, ok := strings.CutPrefix(address, "unix://"); ok && strings.HasPrefix(path, "/") {
		return "unix", path, nil
	}
	location = address
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		location = "127.0.0.1:" + port
	}
	if isLoopbackPort(location) {
		return "tcp", location, nil
	}
	return "", "", fmt.Errorf("%q is not a sidecar's address; want localhost:PORT or unix:///PATH", address)
}

func isLoopbackPort(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback() && parsed.Port() != 0
}
