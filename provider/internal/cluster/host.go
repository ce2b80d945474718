package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/farnode/farnode/provider/config"
)

// Host is the cluster that the virtual node belongs to. Its credentials can change under its clients.
type Host struct {
	Clients
	*connection
	// kubeconfig is empty for a pod's own account, whose token and CA client-go reads again by itself, and for a command.
	kubeconfig kubeconfigSource
	qps        int
	dials      *atomic.Int64
}

// NewHost reads the host's kubeconfig. It makes no request.
func NewHost(c config.Host) (*Host, error) {
	source := kubeconfigFile(c.Kubeconfig)
	if c.Kubeconfig == "" {
		if inPod, err := rest.InClusterConfig(); err == nil {
			return HostAt(inPod, c.QPS)
		}
		source = defaultKubeconfig()
	}
	h := unconnectedHost(source, c.QPS)
	return h.connect(readCredentials(source, h.dialer))
}

// HostAt is NewHost for a kubeconfig that has been read.
func HostAt(restConfig *rest.Config, qps int) (*Host, error) {
	h := unconnectedHost(kubeconfigSource{}, qps)
	return h.connect(newCredentials(restConfig, fileContents{}, h.dialer))
}

func unconnectedHost(source kubeconfigSource, qps int) *Host {
	dials, dial := new(atomic.Int64), newDialer().DialContext
	dialer := connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return dial(ctx, network, address)
	})
	return &Host{connection: &connection{dialer: dialer}, kubeconfig: source, qps: qps, dials: dials}
}

// connect returns a Host like this one, for the outcome of reading a kubeconfig.
func (h *Host) connect(read *credentials, err error) (*Host, error) {
	if err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	// The admission policies hold only while the account that they name has its rights, so that name must be no guess.
	read.asksForUser = true
	connected := &Host{connection: newConnection(read, h.dialer), kubeconfig: h.kubeconfig, qps: h.qps, dials: h.dials}
	connected.Clients, err = connected.clients(mainTransport, h.qps)
	return connected, err
}

// defaultKubeconfig is the one that kubectl would use.
func defaultKubeconfig() kubeconfigSource {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	return kubeconfigSource{rules.GetLoadingPrecedence(), func() (*rest.Config, error) {
		if err := CheckKubeconfigs(rules); err != nil {
			return nil, err
		}
		c, err := Connection(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil), "")
		if clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("none found; give --kubeconfig, set KUBECONFIG, or run farnode in a pod")
		}
		return c, err
	}}
}

// Reload takes up a changed kubeconfig, once accept has agreed. Until then the old one stays in force.
func (h *Host) Reload(ctx context.Context, accept func(context.Context, *Host) error) (changed bool, err error) {
	if h.kubeconfig.read == nil || h.current.Load().isCurrent() {
		return false, nil
	}
	candidate, err := h.connect(readCredentials(h.kubeconfig, h.dialer))
	if err != nil {
		return false, err
	}
	err = h.switchTo(ctx, candidate.connection, func(ctx context.Context) error {
		if err := accept(ctx, candidate); err != nil {
			return err
		}
		return candidate.current.Load().identify(ctx, candidate.Unthrottled)
	})
	return err == nil, err
}

// Dials counts the connections that have been opened. An API server that is upgraded ends those that it had.
func (h *Host) Dials() int64 { return h.dials.Load() }

// ID returns the UID of kube-system, by which a cluster is known.
func (h *Host) ID(ctx context.Context) (types.UID, error) {
	system, err := h.Unthrottled.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading namespace kube-system on the host: %w", err)
	}
	return system.UID, nil
}

// PrivateID returns a random value that lasts as long as the host and takes no further right to read.
// Unlike the UID of kube-system, which every copy carries, it never goes to a remote.
func (h *Host) PrivateID(ctx context.Context) (string, error) {
	public, err := h.Unthrottled.CoreV1().Namespaces().Get(ctx, metav1.NamespacePublic, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading namespace kube-public on the host: %w", err)
	}
	return string(public.UID), nil
}

// LocalAddress returns this machine's address on the way to the host's API server. It sends nothing there.
func (h *Host) LocalAddress(ctx context.Context) (string, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "udp", net.JoinHostPort(h.URL().Hostname(), "443"))
	if err != nil {
		return "", err
	}
	return conn.LocalAddr().(*net.UDPAddr).IP.String(), conn.Close()
}

// PodsOn returns the field selector for the pods of a node. An empty name selects those of none.
func PodsOn(node string) string { return fields.OneTermEqualSelector("spec.nodeName", node).String() }

// Bind puts this very pod on a node, and not a later one of its name.
func (h *Host) Bind(ctx context.Context, pod metav1.Object, node string) error {
	return h.bind(ctx, pod, "", node)
}

// BindUnchanged is Bind, unless somebody has written the pod since it was read.
func (h *Host) BindUnchanged(ctx context.Context, pod metav1.Object, node string) error {
	return h.bind(ctx, pod, pod.GetResourceVersion(), node)
}

func (h *Host) bind(ctx context.Context, pod metav1.Object, version, node string) error {
	return h.Core.CoreV1().Pods(pod.GetNamespace()).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUID(), ResourceVersion: version},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
}
