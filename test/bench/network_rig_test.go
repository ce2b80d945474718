//go:build bench

package bench

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	serverPort  = 8000
	dialTimeout = 5 * time.Second
	// One relay, so that all connections share a tunnel. All else about it is the default.
	networkConfig  = "inbound: true, hostServices: [{namespace: %[1]s, name: store}], relay: {image: %[2]q, replicas: 1}"
	serverManifest = `{apiVersion: v1, kind: Service, metadata: {name: server}, spec: {selector: {app: server}, ports: [{port: %d}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: server, labels: {app: server}},
  spec: {nodeSelector: {farnode.dev/cluster: %s}, containers: [{name: main, image: %q, command: [sleep, 1d]}]}}`
)

// network is one farnode with its relay, and a forwarded pod. The benchmark is the client and the server, in that pod's network or the host's.
type network struct {
	*rig
	// name starts the measures.
	name, namespace string
	// kubeconfig is the link to the remote, for farnode and kubectl alike.
	kubeconfig                 string
	farnode                    *sandbox.Farnode
	kubectl, inbound, outbound networkPath
	// served counts the bytes that the servers have sent.
	served atomic.Int64
}

// A networkPath is one way from a client to a server.
type networkPath struct {
	name string
	dial func() (net.Conn, error)
	// fromPod says that the client is on the remote.
	fromPod bool
}

// startNetwork does not wait, so that several can start together. Call awaitPaths.
// settings are further keys of the config's network, in which %[1]s is the namespace.
func (r *rig) startNetwork(name, kubeconfig, settings string) *network {
	n := &network{rig: r, name: name, namespace: r.namespace(), kubeconfig: kubeconfig}
	node, config := sandbox.UniqueName(r), fmt.Sprintf("network: {"+settings+networkConfig+"}\n", n.namespace, sandbox.RelayImage)
	r.host.MakeHostAPISecret(r, node)
	listener, err := net.Listen("tcp", box.Address()+":0")
	r.must(err)
	n.serve(listener)
	r.host.Apply(r, n.namespace, player.ServiceFor("store", serverPort, listener))
	n.farnode = box.StartFarnode(r, sandbox.FarnodeOptions{
		NodeName: node, HostKubeconfig: r.hostAccount(node, config).Kubeconfig, RemoteKubeconfig: kubeconfig,
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config\n" + config, Flags: []string{"--remote-namespace", n.namespace, "--profiling"},
	})
	r.host.Apply(r, n.namespace, fmt.Sprintf(serverManifest, serverPort, node, sandbox.BusyboxImage))
	return n
}

func (n *network) awaitPaths() {
	pod, process := n.awaitPod(sandbox.BusyboxImage)
	listener, err := process.Listen(serverPort)
	n.must(err)
	n.serve(listener)
	store, err := player.Resolve(pod.Spec, "store."+n.namespace, serverPort)
	n.must(err)
	n.outbound = networkPath{name: "outbound", dial: func() (net.Conn, error) { return process.Dial(store, dialTimeout) }, fromPod: true}

	var endpoint string
	sandbox.Eventually(n, func() (err error) {
		endpoint, err = player.Endpoint(n.ctx, n.host.core, n.namespace, "server")
		return err
	})
	n.inbound = pathTo("inbound", endpoint)

	port := sandbox.FreePort()
	forward := n.remote.KubectlCommand(n.ctx, "port-forward", "--kubeconfig", n.kubeconfig, "--namespace", n.namespace,
		"--address", "127.0.0.1", pod.Name, fmt.Sprintf("%d:%d", port, serverPort))
	n.must(forward.Start())
	n.Cleanup(func() { _ = forward.Wait() })
	n.kubectl = pathTo("kubectl", fmt.Sprint("127.0.0.1:", port))

	for _, p := range []networkPath{n.kubectl, n.inbound, n.outbound} {
		sandbox.Eventually(n, func() error {
			conn, err := p.dial()
			if err != nil {
				return err
			}
			defer conn.Close()
			return ask(conn, ping)
		})
	}
}

func pathTo(name, address string) networkPath {
	return networkPath{name: name, dial: func() (net.Conn, error) { return net.DialTimeout("tcp", address, dialTimeout) }}
}

// awaitPod returns the remote pod that runs an image.
func (n *network) awaitPod(image string) (pod corev1.Pod, process player.Process) {
	sandbox.Eventually(n, func() error {
		pods, err := n.remote.core.CoreV1().Pods(n.namespace).List(n.ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod = range pods.Items {
			if pod.Spec.Containers[0].Image == image {
				process, err = player.FindProcess(pod.Status)
				return err
			}
		}
		return fmt.Errorf("no pod has the image %s", image)
	})
	return pod, process
}

func (n *network) open(p networkPath) net.Conn {
	conn, err := p.dial()
	n.must(err)
	return conn
}

// A request is followed by Up bytes, and answered with Down bytes.
type request struct{ Up, Down int64 }

var (
	ping = request{Down: 100}
	// filler is only ever read.
	filler = make([]byte, 256<<10)
)

func ask(conn net.Conn, r request) error {
	_ = conn.SetDeadline(time.Now().Add(sandbox.Timeout))
	if err := binary.Write(conn, binary.BigEndian, r); err != nil {
		return err
	}
	if err := fill(conn, r.Up, new(atomic.Int64)); err != nil {
		return err
	}
	return discard(conn, r.Down)
}

func (n *network) serve(listener net.Listener) {
	n.Cleanup(func() { _ = listener.Close() })
	answer := func(conn net.Conn) {
		defer conn.Close()
		for r := (request{}); binary.Read(conn, binary.BigEndian, &r) == nil; {
			if discard(conn, r.Up) != nil || fill(conn, r.Down, &n.served) != nil {
				return
			}
		}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answer(conn)
		}
	}()
}

func fill(to io.Writer, size int64, count *atomic.Int64) error {
	for size > 0 {
		written, err := to.Write(filler[:min(size, int64(len(filler)))])
		if err != nil {
			return err
		}
		size -= int64(written)
		count.Add(int64(written))
	}
	return nil
}

// discard reads in larger pieces than io.Discard does, to leave the cores to what is measured.
func discard(from io.Reader, size int64) error {
	for buffer := make([]byte, min(size, int64(len(filler)))); size > 0; {
		count, err := io.ReadFull(from, buffer[:min(size, int64(len(buffer)))])
		if err != nil {
			return err
		}
		size -= int64(count)
	}
	return nil
}
