package node

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	vknode "github.com/virtual-kubelet/virtual-kubelet/node"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	// minSyncInterval bounds how often the node is written, since a quota changes with every pod.
	minSyncInterval = 250 * time.Millisecond
	// resyncPeriod ends the outage grace on time, and repeats a write that failed.
	resyncPeriod = 2 * time.Second
)

// publishFunc hands a Node to virtual-kubelet's node controller, which writes its status, labels and annotations.
type publishFunc = func(*corev1.Node)

// Run registers the node and keeps it until ctx ends.
func (n *Node) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	n.options.Host.OnSilentWatch(ctx, func(resource string) { n.silence.note(resource, time.Now()) })
	background.Go(func() { n.reader.start(ctx) })
	if n.options.Health.Problem() == nil {
		n.reader.awaitFirstRead(ctx)
		n.capacity.Store(new(n.reader.read()))
		n.supply.Store(new(n.reader.readSupply()))
	}
	if err := n.adoptExisting(ctx); err != nil {
		return fmt.Errorf("reading node %q on the host: %w", n.options.Config.NodeName, err)
	}
	n.cache.Start(ctx, metav1.NamespaceAll)
	n.versionRead = versionRead{n.options.Host.Dials(), time.Now()}
	var err error
	if n.host, err = surveyHost(ctx, n.options.Host); err != nil {
		return err
	}

	host := n.options.Host.Unthrottled
	provider := statusProvider{publish: make(chan publishFunc, 1)}
	leases := annotatedLeases{
		LeaseInterface:    host.CoordinationV1().Leases(corev1.NamespaceNodeLease),
		roundTrip:         n.options.Health.RoundTrip,
		certificateExpiry: n.options.CertificateExpiry,
		fullQuotas:        n.fullQuotas,
	}
	withLease := vknode.WithNodeEnableLeaseV1(leases, vknode.DefaultLeaseDuration)
	controller, err := vknode.NewNodeController(provider, n.nextDesired(), host.CoreV1().Nodes(), withLease)
	if err != nil {
		return err
	}
	// The controller is not waited for: it can sleep for seconds after ctx ends, and would hold up a failover.
	go func() { _ = controller.Run(ctx) }()
	select {
	case <-controller.Done():
		return controller.Err()
	case <-controller.Ready():
	}
	n.options.Log.Info("the node is registered")
	n.keepInSync(ctx, <-provider.publish)
	return nil
}

// adoptExisting carries on from the Node that an earlier term left, if there is one.
func (n *Node) adoptExisting(ctx context.Context) error {
	existing, err := n.options.Host.Unthrottled.CoreV1().Nodes().Get(ctx, n.options.Config.NodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return n.recallCordon(ctx)
	}
	if err != nil {
		return err
	}
	n.last = existing
	n.options.Namespaces.Recall(existing)
	n.cordon.Store(new(cordonOf(existing)))
	return guard.CheckVirtual(existing)
}

func (n *Node) recallCordon(ctx context.Context) error {
	c := n.options.Config
	lease, err := n.options.Host.Unthrottled.CoordinationV1().Leases(c.Host.LeaseNamespace).
		Get(ctx, marks.LeaderLease(c.NodeName), metav1.GetOptions{})
	if err != nil {
		return err
	}
	n.cordon.Store(new(storedCordon(lease)))
	return nil
}

// statusProvider hands over the controller's callback. Its Ping never fails, as that would stop the lease too.
type statusProvider struct{ publish chan publishFunc }

func (statusProvider) Ping(context.Context) error { return nil }

func (p statusProvider) NotifyNodeStatus(_ context.Context, publish publishFunc) {
	p.publish <- publish
}

// nextDesired returns the Node as it should be now, and remembers it.
func (n *Node) nextDesired() *corev1.Node {
	n.last = observed{
		config:        n.options.Config,
		capacity:      n.Capacity(),
		host:          n.host,
		cordon:        *n.Cordon(),
		unreachable:   n.options.Health.currentCause(),
		fingerprint:   n.options.Remote.Fingerprint(),
		apiProblem:    n.options.APIProblem(),
		exportProblem: n.options.ExportProblem(),
		keepProblem:   n.options.KeepProblem(),
		watchProblem:  n.silence.problem(time.Now()),
		network:       n.options.Network(),
		member:        n.options.Member(),
		offer:         n.options.Offer(),
		namespaces:    n.options.Namespaces.Report(),
		now:           n.options.Host.Now(),
	}.desired(n.last)
	return n.last.DeepCopy()
}

// keepInSync syncs at once, and then after each Resync or resyncPeriod, until ctx ends.
func (n *Node) keepInSync(ctx context.Context, publish publishFunc) {
	n.syncAndLog(ctx, publish)
	pause := wait.Backoff{Duration: minSyncInterval}.DelayFunc()
	_ = pause.Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		select {
		case <-ctx.Done():
			return true, nil
		case <-n.resync:
		case <-time.After(resyncPeriod):
		}
		n.syncAndLog(ctx, publish)
		return false, nil
	})
}

func (n *Node) syncAndLog(ctx context.Context, publish publishFunc) {
	n.refreshCapacity()
	n.refreshVersion(ctx)
	err := n.sync(ctx, publish)
	if err == nil || ctx.Err() != nil {
		return
	}
	if cacheBehind := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err); !cacheBehind {
		n.options.Log.WithError(err).Warn("cannot write the node; will try again")
	}
}

func (n *Node) refreshCapacity() {
	if !n.capacityStale.Swap(false) {
		return
	}
	current := n.reader.read()
	supply := n.reader.readSupply()
	old, oldSupply := n.capacity.Swap(&current), n.supply.Swap(&supply)
	if !quota.Equals(old.Allocatable, current.Allocatable) || !reflect.DeepEqual(*oldSupply, supply) {
		n.notify()
	}
}

// sync also does what the controller does not: it brings back a deleted node, and keeps its spec.
func (n *Node) sync(ctx context.Context, publish publishFunc) (err error) {
	nodes := n.options.Host.Unthrottled.CoreV1().Nodes()
	desired := n.nextDesired()
	actual := n.Object()
	if actual == nil {
		if n.cache.State(metav1.NamespaceAll).Synced() {
			_, err = nodes.Create(ctx, desired, metav1.CreateOptions{})
		}
		return err
	}
	if next := withOwnSpec(actual, desired); next != nil {
		_, err = nodes.Update(ctx, next, metav1.UpdateOptions{})
	}
	if !isUpToDate(actual, desired) {
		// The controller writes its heartbeat into what it is given.
		publishUnlessDone(ctx, publish, desired.DeepCopy())
		err = cmp.Or(err, n.removeConditions(ctx, actual, desired))
	}
	return err
}

// publishUnlessDone returns when ctx ends, because the callback blocks for good once the controller has stopped.
func publishUnlessDone(ctx context.Context, publish publishFunc, node *corev1.Node) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		publish(node)
	}()
	select {
	case <-ctx.Done():
	case <-sent:
	}
}
