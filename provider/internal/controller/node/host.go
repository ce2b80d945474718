package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// surveyedNodes is how many of the host's real nodes stand for all.
const surveyedNodes = 10

// hostTraits are what the Node must fit in with.
type hostTraits struct {
	// version is the host's Kubernetes version, such as 1.34.3.
	version string
	// cloud is the scheme of the real nodes' provider IDs, such as gce.
	cloud string
	// plainRoutes says that the real nodes have pod ranges, and that no network plugin or cloud reports on their network.
	// Each machine then routes each Node's range to that Node's InternalIP, as kindnet does.
	plainRoutes bool
}

func surveyHost(ctx context.Context, host *cluster.Host) (hostTraits, error) {
	hostVersion, err := host.Version(ctx)
	if err != nil {
		return hostTraits{}, fmt.Errorf("reading the host's version: %w", err)
	}
	machines, err := host.Unthrottled.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "!" + marks.ClusterLabel, Limit: surveyedNodes})
	if err != nil {
		return hostTraits{}, fmt.Errorf("listing the host's nodes: %w", err)
	}
	return traitsOf(hostVersion.String(), machines.Items), nil
}

const versionInterval, versionTimeout = 15 * time.Second, 2 * time.Second

// versionRead says when the host's version was read, and after how many connections to it.
type versionRead struct {
	dials int64
	at    time.Time
}

// refreshVersion follows an upgrade of the host. That ends farnode's connections, so it asks nothing while they last.
func (n *Node) refreshVersion(ctx context.Context) {
	dials := n.options.Host.Dials()
	if dials == n.versionRead.dials || time.Since(n.versionRead.at) < versionInterval {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	n.versionRead.at = time.Now()
	if version, err := n.options.Host.Version(ctx); err == nil {
		n.host.version, n.versionRead.dials = version.String(), dials
	}
}

func traitsOf(version string, realNodes []corev1.Node) hostTraits {
	traits := hostTraits{version: version}
	var ranges, reported bool
	for _, node := range realNodes {
		if scheme, _, found := strings.Cut(node.Spec.ProviderID, "://"); found && traits.cloud == "" {
			traits.cloud = scheme
		}
		ranges = ranges || node.Spec.PodCIDR != ""
		reported = reported || placement.NodeCondition(&node, corev1.NodeNetworkUnavailable).Status != ""
	}
	noCloud := traits.cloud == "" || traits.cloud == "kind"
	traits.plainRoutes = noCloud && ranges && !reported
	return traits
}

// kubeletVersion is the host's own. A newer one breaks the rules of version skew, and for an older one
// some tools turn features off in the whole cluster.
func (h hostTraits) kubeletVersion() string { return "v" + h.version + "-farnode" }

// providerID is empty wherever that is safe, since it can never be changed. GCE's cluster autoscaler stops at an ID that lacks
// three parts after its sixth character, and AWS's at any that is not its own. With the scheme gce, GCE would look for the machine.
func (h hostTraits) providerID(node string) string {
	if h.cloud != "gce" {
		return ""
	}
	return "far://n/a/" + node
}

// addressType avoids InternalIP where machines would route by it: the address is a pod's, which cannot be their gateway.
// Everywhere else it stays, since some API servers and most metrics-servers read no other type.
func (h hostTraits) addressType() corev1.NodeAddressType {
	if h.plainRoutes {
		return corev1.NodeHostName
	}
	return corev1.NodeInternalIP
}
