package serving

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"syscall"
)

// AdvertisedAddress joins an IP and a port, after checking that clients could be sent there.
func AdvertisedAddress(ip string, port int) (string, error) {
	if parsed := net.ParseIP(ip); parsed == nil || parsed.IsUnspecified() {
		return "", fmt.Errorf("address %q is not an IP that the host's API server could reach", ip)
	}
	if port < 0 || port > math.MaxUint16 {
		return "", fmt.Errorf("port %d is out of range", port)
	}
	return net.JoinHostPort(ip, strconv.Itoa(port)), nil
}

func bind(address string, advertised bool) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if advertised && errors.Is(err, syscall.EADDRNOTAVAIL) {
		_, port, _ := net.SplitHostPort(address) // net.Listen has just parsed it.
		return net.Listen("tcp", net.JoinHostPort("", port))
	}
	return listener, err
}
