package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/jail"
)

const pauseImage = "sandbox.local/pause:1"

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
grpc.address = "${dir}/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${pause}"
# Lowering an OOM score takes CAP_SYS_RESOURCE, which a root in a container may lack.
restrict_oom_score_adj = true
disable_hugetlb_controller = true
# Loading a profile would change the machine.
disable_apparmor = true
cni = { bin_dir = "${cni}", conf_dir = "${dir}/cni" }

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "${runc}" }
`

const cniConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "ipMasq": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "${pods}", "routes": [{"dst": "0.0.0.0/0"}]}}]}
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://${dir}/containerd.sock
tlsCertFile: ${dir}/kubelet.crt
tlsPrivateKeyFile: ${dir}/kubelet.key
authentication: {x509: {clientCAFile: ${dir}/ca.crt}}
volumePluginDir: ${dir}/flex
clusterDNS: [${address}]
clusterDomain: cluster.local
resolvConf: ""
# Kubelets that share a root remove each other's pods.
# One with no cgroups for pods panics on a resize, and a forced deletion can look like one.
cgroupRoot: /${cgroup}
# The machine is not ours to manage.
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
# Many small pods at once, and changes of Secrets and ConfigMaps that show soon.
maxPods: 250
kubeAPIQPS: 500
kubeAPIBurst: 1000
syncFrequency: 10s
`

const corednsConfig = `.:53 {
  errors
  bind ${address}
  kubernetes cluster.local in-addr.arpa {
    kubeconfig ${dir}/kube-proxy.kubeconfig ${name}
    pods insecure
  }
}
`

func (c *Cluster) startNode() error {
	if err := c.configureNode(); err != nil {
		return err
	}
	if err := c.routeIfHost(); err != nil {
		return err
	}
	if err := c.startRuntime(); err != nil {
		return err
	}
	err := errors.Join(
		c.startKubelet(),
		c.daemon("kube-proxy", c.program("kube-proxy"), "--kubeconfig="+c.path("kube-proxy.kubeconfig"),
			"--hostname-override="+c.Node, "--cluster-cidr="+c.podCIDR(), "--conntrack-max-per-core=0", "--oom-score-adj=0"),
		c.daemon("coredns", c.sandbox.kubernetes.CoreDNS, "-conf", c.path("Corefile")))
	if err != nil {
		return err
	}
	return c.await("the node", c.nodeTakesPods)
}

func (c *Cluster) startKubelet() error {
	err := c.daemon("kubelet", c.program("kubelet"), "--config="+c.path("kubelet.yaml"), "--kubeconfig="+c.path("kubelet.kubeconfig"),
		"--hostname-override="+c.Node, "--node-ip="+c.Address, "--housekeeping-interval=15s")
	if err == nil {
		c.kubelet = c.daemons[len(c.daemons)-1]
	}
	return err
}

// StopKubelet kills the kubelet of a private cluster, so that its node is silent while its containers run on.
func (c *Cluster) StopKubelet(t T) {
	t.Helper()
	// The process that was started is nsenter, which waits for the kubelet as its one child.
	children, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", c.kubelet.cmd.Process.Pid))
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(children)))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	<-c.kubelet.exited
}

// StartKubelet undoes StopKubelet.
func (c *Cluster) StartKubelet(t T) {
	t.Helper()
	check(t, c.startKubelet())
}

func (c *Cluster) configureNode() error {
	cgroup := fmt.Sprintf("node-%d", c.Port)
	if err := jail.MakeCgroup(cgroup); err != nil {
		return fmt.Errorf("making the node's cgroup: %w", err)
	}
	values := map[string]string{
		"dir": c.dir, "name": c.Name, "address": c.Address, "pods": c.podCIDR(), "pause": pauseImage,
		"cni": c.sandbox.kubernetes.CNIDir, "runc": c.sandbox.kubernetes.Runc, "cgroup": cgroup,
	}
	fill := func(text string) string { return os.Expand(text, func(key string) string { return values[key] }) }
	serving, servingErr := c.CA.Server(c.Address)
	_, kubeletErr := c.certificateUser(c.path("kubelet.kubeconfig"), "system:node:"+c.Node, "system:nodes")
	// CoreDNS shares this identity, and reads more than a proxy may.
	_, proxyErr := c.certificateUser(c.path("kube-proxy.kubeconfig"), "system:kube-proxy", "system:masters")
	return errors.Join(servingErr, kubeletErr, proxyErr, serving.Write(c.path("kubelet")), c.writeFiles(map[string]string{
		"containerd.toml":   fill(containerdConfig),
		"cni/pods.conflist": fill(cniConfig),
		"kubelet.yaml":      fill(kubeletConfig),
		"Corefile":          fill(corednsConfig),
	}))
}

func (c *Cluster) startRuntime() error {
	if err := c.daemon("containerd", "containerd", "--config="+c.path("containerd.toml")); err != nil {
		return err
	}
	err := c.await("containerd", func(context.Context) error {
		_, err := os.Stat(c.path("containerd.sock"))
		return err
	})
	if err != nil {
		return err
	}
	base := []image.Layer{c.sandbox.busybox}
	return errors.Join(
		c.load(image.Image{Name: pauseImage, Layers: base, Command: []string{"sleep", "2147483647"}}),
		c.load(image.Image{Name: BusyboxImage, Layers: base, Command: []string{"sh"}}))
}

func (c *Cluster) nodeTakesPods(ctx context.Context) error {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, c.Node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			return errors.New(condition.Message)
		}
	}
	if len(node.Spec.Taints) > 0 {
		return fmt.Errorf("it has the taints %v", node.Spec.Taints)
	}
	return nil
}
