package bridge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/hostservices"
	"github.com/farnode/farnode/provider/internal/controller/inbound"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/relays"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
	"github.com/farnode/farnode/provider/internal/placement"
)

// newGateway returns the gateway of one leadership. It opens nothing until a term's controllers tell it to.
func (b *bridge) newGateway(ctx context.Context) *gateway.Gateway {
	// kubeletAPI.address may be a Service's, which leads to no other port.
	address, _ := netip.ParseAddr(cmp.Or(os.Getenv("POD_IP"), b.config.KubeletAPI.Address))
	return gateway.New(ctx, gateway.Options{
		Connect: func(ctx context.Context, relay types.NamespacedName) (io.ReadWriteCloser, error) {
			return b.remote.PortForward(ctx, relay, tunnel.Port)
		},
		Allows: func(service types.NamespacedName, hostNamespace string) bool {
			return b.latest.Load().Network.Allows(service, hostNamespace)
		},
		HostAPI: b.newHostAPIProxy(ctx).ServeConn,
		Pods:    b.index, MayDial: gateway.IsClusterAddress, Address: address.Unmap(), Metrics: b.metrics.Network, Log: b.log,
	})
}

// wireNetwork adds the network's controllers to a term, or what removes the network of an earlier config.
// It returns what the workloads need of them, or nil.
func (b *bridge) wireNetwork(ctx context.Context, t *term, c *config.Config, l leadership) workload.Network {
	l.gateway.EndForbidden()
	b.closeTunnelsOutOfScope(l)
	if c.Network.Inbound {
		t.add("EndpointSlice", inbound.New(ctx, inbound.Options{
			Owner: b.owner, Lease: l.lease, Host: b.host, Events: t.events, Index: b.index, Gateway: l.gateway,
			HostPods: t.hostPods, Policies: t.hostPolicies, Jobs: t.hostResources,
		}))
	} else {
		b.removeInbound(ctx, l.gateway)
	}
	if !c.Network.Enabled() {
		for _, namespace := range l.gateway.Namespaces() {
			l.gateway.SetRelays(namespace, nil)
			l.gateway.SetRoutes(namespace, nil)
		}
		t.add("Relay", relays.NewRemover(b.owner, l.lease, b.remote, t.anchors))
		return nil
	}
	t.relays = relays.New(ctx, relays.Options{
		Config: c, Owner: b.owner, Image: b.relayImage(c), Lease: l.lease,
		Remote: b.remote, Health: t.health, Anchors: t.anchors, Gateway: l.gateway,
	})
	hostServices := hostservices.New(hostservices.Options{
		Config: c, Owner: b.owner, Domain: hostDomain(c), Definitions: b.followedKinds(), Lease: l.lease, Host: b.host, Remote: b.remote,
		Health: t.health, Anchors: t.anchors, Events: t.events, Relays: t.relays, Gateway: l.gateway, HostAPICA: b.hostAPICA,
	})
	t.add("Relay", t.relays)
	t.add("HostService", hostServices)
	t.relayRoutes = hostServices
	return hostServices
}

// removeInbound closes every inbound port, and deletes in the background the EndpointSlices that led to them.
func (b *bridge) removeInbound(ctx context.Context, g *gateway.Gateway) {
	for _, pod := range g.ExposedPods() {
		g.Conceal(pod, nil)
	}
	// An installation that has never had the network must not be seen to ask for what it has no right to.
	if !b.hadNetwork(ctx) {
		return
	}
	go func() {
		_ = wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
			return b.host.RemoveEndpointSlices(ctx, b.config.NodeName) == nil, nil
		})
	}()
}

// hadNetwork reports whether the Node shows that the last term had the network on. It is true if that cannot be told.
func (b *bridge) hadNetwork(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := b.host.Unthrottled.CoreV1().Nodes().Get(ctx, b.config.NodeName, metav1.GetOptions{})
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	return placement.NodeCondition(object, marks.NetworkReady).Status != ""
}

// relayImage returns the function that finds the relays' image: the config's, or else that of farnode's own pod.
// That is read from the pod itself, so it is right however the pod was installed or its image replaced.
func (b *bridge) relayImage(c *config.Config) func(context.Context) (string, error) {
	var found atomic.Pointer[string]
	if image := c.Network.Relay.Image; image != "" {
		found.Store(&image)
	}
	return func(ctx context.Context) (string, error) {
		if image := found.Load(); image != nil {
			return *image, nil
		}
		image, err := b.ownImage(ctx)
		if err != nil {
			return "", fault.Wait(fault.RelayNotReady, "farnode cannot tell its own image, so set network.relay.image in its config: %v", err)
		}
		found.Store(&image)
		return image, nil
	}
}

func (b *bridge) ownImage(ctx context.Context) (string, error) {
	namespace, err := os.ReadFile(ownNamespaceFile)
	if err != nil {
		return "", errors.New("it does not run in a pod")
	}
	name, err := os.Hostname()
	if err != nil {
		return "", err
	}
	pod, err := b.host.Core.CoreV1().Pods(string(namespace)).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return imageOf(pod), nil
}

// imageOf passes over the sidecars that the host has put before farnode's container.
func imageOf(pod *corev1.Pod) string {
	at := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "farnode" })
	return pod.Spec.Containers[max(at, 0)].Image
}

// hostDomain returns the host's cluster domain. In a pod, the search path of its resolver has that.
func hostDomain(c *config.Config) string {
	if c.Network.HostDomain != "" || os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return cmp.Or(c.Network.HostDomain, config.DefaultDomain)
	}
	resolver, _ := os.ReadFile("/etc/resolv.conf") // Without it, the default is the best guess.
	return domainIn(string(resolver))
}

// searchPath finds the first entry that starts with svc, since the node's own entries follow the cluster's.
var searchPath = regexp.MustCompile(`(?m)^search[ \t]+\S+[ \t]+(?:\S+[ \t]+)*?svc\.(\S+?)\.?(?:\s|$)`)

func domainIn(resolverConfig string) string {
	if match := searchPath.FindStringSubmatch(resolverConfig); match != nil {
		return match[1]
	}
	return config.DefaultDomain
}

func (t *term) networkState() node.NetworkState {
	if t.relays == nil {
		return node.NetworkState{}
	}
	return node.NetworkState{Enabled: true, Known: t.relays.Known(), Problem: t.relays.Problem()}
}
