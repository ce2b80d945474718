package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/farnode/farnode/provider/config"
)

// Host is the cluster that the virtual node belongs to.
type Host struct {
	Clients
	config *rest.Config
	server *url.URL
	dialer *connrotation.Dialer
}

// NewHost reads the host's kubeconfig. It makes no request.
func NewHost(c config.Host) (*Host, error) {
	restConfig, err := hostConfig(c.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	return HostAt(restConfig, c.QPS)
}

// HostAt is NewHost for a kubeconfig that has been read.
func HostAt(restConfig *rest.Config, qps int) (h *Host, err error) {
	h = &Host{config: restConfig, dialer: newDialer()}
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Dial = h.dialer.DialContext
	restConfig.UserAgent = userAgent()
	if h.server, _, err = rest.DefaultServerUrlFor(restConfig); err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	transport, err := rest.TransportFor(restConfig)
	if err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	h.Clients, err = newClients(h.server, transport, qps)
	return h, err
}

func hostConfig(file string) (*rest.Config, error) {
	if file != "" {
		return readKubeconfig(file)
	}
	if c, err := rest.InClusterConfig(); err == nil {
		return c, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if err := CheckKubeconfigs(rules); err != nil {
		return nil, err
	}
	c, err := Connection(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil), "")
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("none found; give --kubeconfig, set KUBECONFIG, or run farnode in a pod")
	}
	return c, err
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

// Reconnect closes every connection to the host.
func (h *Host) Reconnect() { h.dialer.CloseAll() }

// LocalAddress returns this machine's address on the way to the host's API server. It sends nothing there.
func (h *Host) LocalAddress(ctx context.Context) (string, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "udp", net.JoinHostPort(h.server.Hostname(), "443"))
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
