package sandbox

import (
	"fmt"

	"github.com/farnode/farnode/test/sandbox/internal/image"
)

// RelayImage holds the farnode under test, as the Dockerfile lays it out. LoadRelayImage puts it on a node.
const RelayImage = "sandbox.local/relay:1"

// LoadRelayImage puts RelayImage on the cluster's node. With the race detector, a race ends the relay.
func (c *Cluster) LoadRelayImage(t T) {
	t.Helper()
	c.loadProgram(t, image.Image{
		Name: RelayImage, Command: []string{"/farnode"}, IsEntrypoint: true,
		User: "65532:65532", Env: []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"},
	}, c.sandbox.farnode)
}

// NetworkConfig returns the line of a config that turns the network on, with relays that run RelayImage and request almost no CPU.
// Its arguments are further fields in YAML, without braces: NetworkConfig("inbound: true", "replicas: 1"). The second may be empty.
func NetworkConfig(network, relay string) string {
	return fmt.Sprintf("network: {%s, relay: {image: %q, requests: {cpu: 1m}, %s}}\n", network, RelayImage, relay)
}

// Each cluster has a range of its own, with its pods in the first half and its Services in the second.
func (c *Cluster) cidr() string              { return fmt.Sprintf("10.%d.0.0/16", 100+c.Port) }
func (c *Cluster) podCIDR() string           { return fmt.Sprintf("10.%d.0.0/17", 100+c.Port) }
func (c *Cluster) serviceCIDR() string       { return fmt.Sprintf("10.%d.128.0/17", 100+c.Port) }
func (c *Cluster) apiServiceAddress() string { return fmt.Sprintf("10.%d.128.1", 100+c.Port) }

// routeIfHost gives farnode, which runs beside the test, the network of a pod of a cluster named "host":
// it reaches that cluster's pods and Services, and sees its pods under their own addresses.
func (c *Cluster) routeIfHost() error {
	if c.Name != "host" {
		return nil
	}
	// A redirect would use up the kernel's allowance of ICMP, and a Service with no endpoint could then not refuse a connection.
	cmd := c.machine.Command("sh", "-ec", fmt.Sprintf(`
for device in all eth0; do echo 0 >/proc/sys/net/ipv4/conf/$device/send_redirects; done
iptables --wait --table nat --insert POSTROUTING --source %s --destination %s --jump RETURN`, c.podCIDR(), c.sandbox.Address()))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("routing to the host: %w: %s", err, out)
	}
	return c.Port.Route(c.cidr())
}
