//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	// serverLimit is each API server's GOMEMLIMIT. The sandbox would let it grow to three times its heap.
	serverLimit = "4200MiB"
	// neededPerPod and spareMemory are in MiB. The first is for the API servers, etcd and farnode together.
	neededPerPod, spareMemory = 0.14, 1024
	// nodesAtOnce keeps the cores busy while nodes start, and leaves those that run enough time to renew their leases.
	nodesAtOnce = 3
)

// A fleet is many nodes of one host. They share a remote, where each has a namespace.
type fleet struct {
	*rig
	// own is the node whose load is measured. Its name and namespace come first, so a list in their order finds all others' pods ahead.
	own    *fleetNode
	others []*fleetNode
	// received counts the bytes that the host sends to own.
	received *atomic.Int64
	floor    *route
	podsEach int
}

// A fleetNode is a farnode, and the route to it.
type fleetNode struct {
	*route
	farnode *sandbox.Farnode
	account string
}

// newFleet returns when all nodes serve, and none has a pod.
func newFleet(t *testing.T, others, podsEach int) *fleet {
	needMemory(t, neededPerPod*float64(others*podsEach)+spareMemory)
	l := &fleet{rig: largeRig(t), podsEach: podsEach}
	l.floor = l.rig.floor(pods{})
	all := make([]*fleetNode, 1+others)
	for i := range all {
		all[i] = &fleetNode{route: &route{rig: l.rig, kind: pods{}, entry: l.host, namespace: fmt.Sprintf("team-%03d", i)}}
	}
	l.own, l.others = all[0], all[1:]
	l.forEach(all, l.start)
	l.own.created = func(object) {}
	l.own.listen(l.host, pods{})

	l.awaitNodesUntainted()
	l.host.KeepOnlySigner(t)
	l.remote.KeepOnlySigner(t)
	return l
}

// largeRig has clusters that can take 100,000 pods each, and no scheduler.
func largeRig(t *testing.T) *rig {
	// etcd would keep its last 5,000 transactions in memory for followers, and here each has a hundred pods.
	t.Setenv("ETCD_SNAPSHOT_CATCHUP_ENTRIES", "10")
	t.Setenv("ETCD_QUOTA_BACKEND_BYTES", strconv.Itoa(8<<30))
	t.Setenv("GOMEMLIMIT", serverLimit)
	r := playedRig(t, pods{})
	// farnode keeps its defaults.
	r.must(os.Unsetenv("GOMEMLIMIT"))
	r.host.StopScheduler(t)
	return r
}

func (l *fleet) start(n *fleetNode) {
	name := "node-of-" + n.namespace
	l.addNamespace(l.host, n.namespace)
	l.addNamespace(l.remote, n.namespace)
	account := l.hostAccount(name, "")
	options := sandbox.FarnodeOptions{
		NodeName: name, HostKubeconfig: account.Kubeconfig, RemoteKubeconfig: l.remoteAccount.Kubeconfig,
		Flags: []string{"--remote-namespace", n.namespace},
	}
	if n == l.own {
		options.HostKubeconfig, l.received = l.host.Metered(l, account)
	}
	n.farnode, n.account, n.template = box.StartFarnode(l, options), account.Name, pods{}.build(name)
	l.awaitServing(n.farnode)
}

// awaitNodesUntainted waits for the host's controllers to see that the new nodes are ready.
func (l *fleet) awaitNodesUntainted() {
	sandbox.Eventually(l, func() error {
		nodes, err := l.host.core.CoreV1().Nodes().List(l.ctx, metav1.ListOptions{})
		l.must(err)
		for _, node := range nodes.Items {
			if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }) {
				return fmt.Errorf("node %s is still tainted as not ready", node.Name)
			}
		}
		return nil
	})
}

// forEach takes a step for a few nodes at a time, and stops at a failure or when memory runs short.
func (l *fleet) forEach(nodes []*fleetNode, step func(*fleetNode)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range nodesAtOnce {
		group.Go(func() {
			for i := int(next.Add(1)); i <= len(nodes) && !l.Failed(); i = int(next.Add(1)) {
				needMemory(l.T, spareMemory)
				step(nodes[i-1])
			}
		})
	}
	group.Wait()
	l.must(context.Cause(l.ctx))
	if l.Failed() {
		l.FailNow()
	}
}

// needMemory fails the test before the kernel would kill something. It takes MiB.
func needMemory(t *testing.T, needed float64) {
	info, err := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	var kibibytes float64
	if _, scanErr := fmt.Sscan(rest, &kibibytes); err != nil || scanErr != nil {
		t.Fatal("cannot tell how much memory is available:", err, scanErr)
	}
	if available := kibibytes / 1024; available < needed {
		t.Fatalf("%.0f MiB of memory are available, and this needs %.0f more; lower -fleet-pods or -fleet-nodes", available, needed-available)
	}
}

// fill gives nodes their running pods, and returns how many writes to workloads they made as they adopted them.
func (l *fleet) fill(nodes ...*fleetNode) (writes int) {
	began := time.Now()
	remote := player.New(player.Options{Client: l.remote.core, Node: playedNode, Workers: nodesAtOnce, OnError: l.abort})
	go remote.Run(l.ctx)
	l.forEach(nodes, func(n *fleetNode) {
		n.runFirstPod(remote)
		n.farnode.Stop()
	})
	l.forEach(nodes, func(n *fleetNode) { n.cloneRunning(n.farnode, l.podsEach) })
	cloned := time.Now()
	l.forEach(nodes, func(n *fleetNode) { n.restart(l.podsEach) })
	l.Logf("%d nodes: %s to make their pods, and %s to adopt them", len(nodes), cloned.Sub(began), time.Since(cloned))
	return len(l.requests(cloned, time.Now(), func(e sandbox.AuditEvent) bool {
		mirrorsTheChange := e.Object.Name == l.own.name(int64(l.podsEach)) && e.Object.Subresource == "status"
		return isWorkloadWrite(e) && !mirrorsTheChange
	}))
}

// runFirstPod sends a pod through farnode. It has no scriptLabel, so that no watch of the benchmark gets all its clones.
func (n *fleetNode) runFirstPod(remote *player.Player) {
	pod := n.template.DeepCopyObject().(*corev1.Pod)
	pod.Namespace, pod.Name = n.namespace, n.name(n.serial.Add(1))
	pod.Labels = map[string]string{"project": "forecasts", "domain": "production"}
	_, err := n.kind.create(n.ctx, n.host, pod)
	n.must(err)
	copied := n.awaitPod(n.remote, pod.Name, func(copied *corev1.Pod) bool { return n.kind.free(copied) })
	remote.See(player.Copy{
		Object: copied, Resource: n.kind.resource(), Container: "task", Script: player.Script{Direct: true, Runs: player.Forever},
	})
	n.awaitPod(n.host, pod.Name, func(pod *corev1.Pod) bool { return isRunning(pod) })
}

func (n *fleetNode) awaitPod(s *side, name string, holds func(*corev1.Pod) bool) (pod *corev1.Pod) {
	sandbox.Eventually(n, func() (err error) {
		n.must(context.Cause(n.ctx))
		pod, err = s.core.CoreV1().Pods(n.namespace).Get(n.ctx, name, metav1.GetOptions{})
		if err == nil && !holds(pod) {
			return fmt.Errorf("%s/%s is stuck on the %s: %+v", n.namespace, name, s.Name, pod.Status)
		}
		return err
	})
	return pod
}

// touch writes a new status on a running pod's copy. wait returns when the host shows it.
func (n *fleetNode) touch(serial int) (wait func()) {
	copied, message := &metav1.PartialObjectMetadata{}, time.Now().Format(time.RFC3339Nano)
	copied.Namespace, copied.Name = n.namespace, n.name(int64(serial))
	_, err := n.kind.patch(n.ctx, n.remote, copied, types.MergePatchType, fmt.Sprintf(`{"status": {"message": %q}}`, message), "status")
	n.expect(err)
	return func() {
		n.awaitPod(n.host, copied.Name, func(pod *corev1.Pod) bool { return pod.Status.Message == message })
	}
}

// restart starts a farnode that is stopped. It returns when that has looked at all its pods, and has mirrored a change of the last.
func (n *fleetNode) restart(podCount int) {
	shown := n.touch(podCount)
	n.farnode.Restart()
	shown()
	sandbox.Eventually(n, func() error {
		var page strings.Builder
		if err := fetch(&page, n.farnode, "/metrics"); err != nil {
			return err
		}
		held, queued := sumSeries(page.String(), "farnode_workloads", ""), sumSeries(page.String(), "farnode_queue_depth", "")
		if held != float64(podCount) || queued > 0 {
			return fmt.Errorf("%s has %g of its %d pods, and %g objects in its queues", n.farnode.NodeName, held, podCount, queued)
		}
		return fetch(io.Discard, n.farnode, "/readyz")
	})
}

// sumSeries adds up those series of a metric, on a page for Prometheus, whose labels hold a text.
func sumSeries(page, metric, inLabels string) (sum float64) {
	for line := range strings.SplitSeq(page, "\n") {
		at := strings.LastIndexByte(line, ' ')
		name, labels, _ := strings.Cut(line[:max(at, 0)], "{")
		if value, err := strconv.ParseFloat(line[at+1:], 64); err == nil && name == metric && strings.Contains(labels, inLabels) {
			sum += value
		}
	}
	return sum
}
