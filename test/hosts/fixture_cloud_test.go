//go:build hosts

package hosts

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	"k8s.io/cloud-provider/controllers/route"
	"k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/controller-manager/pkg/features"

	"github.com/farnode/farnode/test/sandbox"
)

// cloudPeriod is how often the cloud's controllers go over the Nodes. A real one takes 5 to 10 s.
const cloudPeriod = 200 * time.Millisecond

// A cloud stands in for a provider's API, in memory, under the real controllers of k8s.io/cloud-provider.
type cloud struct {
	// Interface is nil. The two controllers call only the methods below.
	cloudprovider.Interface
	// exists is the provider's answer to whether a Node has a machine.
	exists func(*corev1.Node) (bool, error)
	// routable says whether the provider accepts a route to a Node.
	routable func(name string) bool

	mu     sync.Mutex
	routes []*cloudprovider.Route
	// asked counts the calls of exists, by Node.
	asked map[string]int
}

func (c *cloud) Instances() (cloudprovider.Instances, bool)     { return nil, false }
func (c *cloud) InstancesV2() (cloudprovider.InstancesV2, bool) { return c, true }

func (c *cloud) InstanceExists(_ context.Context, node *corev1.Node) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked[node.Name]++
	return c.exists(node)
}

func (c *cloud) InstanceShutdown(context.Context, *corev1.Node) (bool, error) { return false, nil }

func (c *cloud) InstanceMetadata(context.Context, *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	return nil, cloudprovider.NotImplemented
}

func (c *cloud) ListRoutes(context.Context, string) ([]*cloudprovider.Route, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.routes), nil
}

func (c *cloud) CreateRoute(_ context.Context, _, _ string, r *cloudprovider.Route) error {
	if !c.routable(string(r.TargetNode)) {
		return cloudprovider.InstanceNotFound
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes = append(c.routes, r)
	return nil
}

func (c *cloud) DeleteRoute(_ context.Context, _ string, r *cloudprovider.Route) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes = slices.DeleteFunc(c.routes, func(other *cloudprovider.Route) bool { return other == r })
	return nil
}

func (c *cloud) timesAsked(node string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asked[node]
}

// registerFeatures does what the main of a cloud controller manager would. The route controller panics without it.
var registerFeatures = sync.OnceValue(func() error {
	return features.SetupCurrentKubernetesSpecificFeatureGates(feature.DefaultMutableFeatureGate)
})

// startCloud runs the node lifecycle controller until the test ends, and the route controller too if the cloud has routes.
func (h *host) startCloud(c *cloud) {
	h.Helper()
	h.must(registerFeatures())
	c.asked = map[string]int{}
	client, metrics := h.cluster.Client, controllers.NewControllerManagerMetrics("cloud")
	factory := informers.NewSharedInformerFactory(client, 0)
	lifecycle, err := nodelifecycle.NewCloudNodeLifecycleController(factory.Core().V1().Nodes(), client, c, cloudPeriod, 1)
	h.must(err)
	h.background(func() { lifecycle.Run(h.Context(), metrics) })
	if c.routable != nil {
		_, pods, err := net.ParseCIDR("10.8.0.0/16")
		h.must(err)
		routes, err := route.New(c, client, factory.Core().V1().Nodes(), "own", []*net.IPNet{pods})
		h.must(err)
		h.background(func() { routes.Run(h.Context(), cloudPeriod, metrics) })
	}
	factory.Start(h.Context().Done())
}

// checkCloudKeepsNode stops farnode, and checks that the cloud then leaves its Node, though it deletes that of a lost machine.
func (h *host) checkCloudKeepsNode(c *cloud, lost machine) {
	h.Helper()
	h.addMachine(lost)
	h.farnode.Kill()
	// The host would do this 50 s after the last heartbeat.
	h.setReady(h.node, corev1.ConditionUnknown)
	h.setReady(lost.name, corev1.ConditionUnknown)
	before := c.timesAsked(h.node)
	sandbox.Eventually(h, func() error {
		if _, err := h.getNode(lost.name); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the cloud has not deleted %s, whose machine is lost", lost.name)
		}
		// The controller acts on one answer before it asks again.
		settled := c.timesAsked(h.node) >= before+2
		if _, err := h.getNode(h.node); apierrors.IsNotFound(err) {
			h.Fatal("the cloud has deleted the virtual node, and the host will delete its pods")
		}
		if !settled {
			return fmt.Errorf("the controller has yet to ask about %s", h.node)
		}
		return nil
	})
}
