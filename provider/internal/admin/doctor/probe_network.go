package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/translate"
)

// servicesVariable holds the addresses for tunnelScript, between spaces.
const servicesVariable = "HOST_SERVICES"

// tunnelScript prints "service N OUTCOME" for each address.
//
// A connect proves nothing, since the relay accepts before farnode decides. But farnode ends a connection only by
// a reset, so a byte or a clean end can only be the Service's, and so is a silence that outlasts farnode's timeouts.
// nc does not tell a reset from an end, so it hands the socket to dd, which does.
//
// A server that speaks no HTTP may reset the request itself. So a reset counts only if a silent connection gets one too.
const tunnelScript = `
# The arguments are an address, the seconds to wait, and what to send.
exchange() {
  said=$(timeout "$2" nc -w 5 "${1%:*}" "${1##*:}" -e sh -c \
    'echo farnode-connected >&2; printf "$0" && exec dd bs=1 count=1 of=/dev/null' "$3" 2>&1 </dev/null)
  case "$?:$said" in
    0:*farnode-connected*1+0*) echo answered ;;
    0:*farnode-connected*) echo closed ;;
    124:*farnode-connected* | 143:*farnode-connected*) echo silent ;;
    *farnode-connected*) echo reset ;;
    *) echo unconnected ;;
  esac
}
request() {
  # farnode may wait 10 s for the pod's address and 10 s for the Service, and the relay 2 s for a tunnel.
  outcome=$(exchange "$2" 25 'HEAD / HTTP/1.0\r\n\r\n')
  if [ "$outcome" = reset ]; then outcome=$(exchange "$2" 15 ''); fi
  echo "service $1 $outcome"
}
n=0
for address in $` + servicesVariable + `; do
  request "$n" "$address" 2>/dev/null &
  n=$((n + 1))
  # The pod's memory limit is small.
  if [ $((n % 16)) = 0 ]; then wait; fi
done
wait`

// serviceAddresses returns name.namespace:port for each port that a pod of a host namespace should reach.
func serviceAddresses(network config.Network, listed []corev1.Service, hostNamespace string) (addresses []string) {
	for _, service := range listed {
		if !network.Allows(cluster.Key(&service), hostNamespace) {
			continue
		}
		ports := translate.HostServicePorts(&service)
		for _, port := range ports {
			addresses = append(addresses, fmt.Sprintf("%s.%s:%d", service.Name, service.Namespace, port.Number))
		}
	}
	return addresses
}

// judgeTunnel reads what tunnelScript has printed for these addresses.
func judgeTunnel(log string, addresses []string) (findings []Finding) {
	lines := strings.Split(log, "\n")
	for i, address := range addresses {
		was := func(outcome string) bool { return slices.Contains(lines, "service "+strconv.Itoa(i)+" "+outcome) }
		var finding Finding
		switch {
		case was("answered"):
			finding = ok("%s answers through the tunnel", address)
		case was("closed"), was("silent"):
			finding = ok("%s takes a connection through the tunnel, and gives no answer to HTTP", address)
		case was("reset"):
			finding = fail("the connection to "+address+" is reset: farnode refuses it, or cannot reach the Service",
				`farnode's log says which, at "a connection was not let through"; the Service needs a ready endpoint, `+
					"and the remote must keep a pod's address on the way to a Service")
		default:
			finding = fail("the pod reaches no relay for "+address,
				"let the remote's NetworkPolicies pass pods to the relays, or give a --probe-image whose nc has -e")
		}
		findings = append(findings, finding.named("probe network"))
	}
	return findings
}
