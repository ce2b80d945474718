package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// suiteRegistry stands for the registries of Kubernetes' test images.
const suiteRegistry = "sandbox.local/e2e"

// A Suite is Kubernetes' own end-to-end suite, as test/tools/conformance pins it.
type Suite struct {
	sandbox *Sandbox
	// bin holds its programs, and source is Kubernetes' tree.
	bin, source string
	// registries is the file that sends the suite to suiteRegistry for its images.
	registries string
}

// Suite builds the suite, which from cold takes minutes.
func (s *Sandbox) Suite(t T) Suite {
	t.Helper()
	bin, err := s.store.BuildConformance()
	check(t, err)
	source, err := s.store.Source(programs.Conformance)
	check(t, err)
	registries := filepath.Join(s.tempDir(t), "registries.yaml")
	check(t, os.WriteFile(registries, fmt.Appendf(nil, "{promoterE2eRegistry: %[1]s, gcRegistry: %[1]s}", suiteRegistry), 0o600))
	return Suite{s, bin, source, registries}
}

// Command prepares ginkgo with these flags, to run the suite as the admin of a cluster that has one node.
func (s Suite) Command(t T, c *Cluster, flags ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), filepath.Join(s.bin, "ginkgo"), flags...)
	cmd.Args = append(cmd.Args, filepath.Join(s.bin, "conformance.test"), "--",
		"--kubeconfig="+c.Kubeconfig, "--kubectl-path="+c.program("kubectl"), "--provider=skeleton", "--num-nodes=1")
	cmd.Env = append(withoutProxies(os.Environ()), "KUBE_TEST_REPO_LIST="+s.registries, "KUBECACHEDIR="+c.path("kubectl-cache"), "KUBERC=off")
	return cmd
}

// LoadImages puts the suite's images on the cluster's node. Only agnhost and nonewprivs hold the real images' programs.
func (s Suite) LoadImages(t T, c *Cluster) {
	t.Helper()
	c.needNode(t)
	check(t, s.sandbox.store.System("bash", "curl", "nc.openbsd"))
	layer := func(fill func(*image.Builder)) []image.Layer {
		made, err := image.NewLayer(filepath.Join(s.sandbox.tempDir(t), "layer.tar"), fill)
		check(t, err)
		return []image.Layer{s.sandbox.busybox, made}
	}
	read := func(path ...string) []byte {
		content, err := os.ReadFile(filepath.Join(path...))
		check(t, err)
		return content
	}
	agnhost := layer(func(b *image.Builder) {
		b.Program(filepath.Join(s.bin, "agnhost"), "/agnhost")
		b.Symlink("/agnhost-2", "agnhost")
		b.Program("bash", "/bin/bash")
		// The shell of Debian's busybox would run its own nc, which has no UDP.
		b.Symlink("/bin/sh", "bash")
		b.Program("curl", "/usr/bin/curl")
		b.Program("nc.openbsd", "/usr/bin/nc")
		for _, name := range []string{"localhost.crt", "localhost.key"} {
			b.File(name, 0o644, read(s.source, "test/images/agnhost/porter", name))
		}
	})
	// The shell of Debian's busybox drops variables with names such as data-1. The specs that set those find sh
	// by its name. One that starts /bin/sh wants busybox's own words for an error.
	busybox := layer(func(b *image.Builder) {
		b.Program("bash", "/bin/bash")
		b.Symlink("/usr/local/bin/sh", "/bin/bash")
	})
	setuid := layer(func(b *image.Builder) { b.File("/usr/local/bin/nnp", 0o6755, read(s.bin, "nonewprivs")) })
	// As process 1, neither sleep nor httpd would end at a SIGTERM.
	const script = "#!/bin/sh\ntrap 'exit 0' TERM INT\n%s &\nwait\n"
	servers := layer(func(b *image.Builder) {
		b.File("/pause", 0o755, fmt.Appendf(nil, script, "sleep 2147483647"))
		b.File("/serve", 0o755, fmt.Appendf(nil, script, "httpd -f -h /usr/local/apache2/htdocs"))
		b.File("/usr/local/apache2/htdocs/index.html", 0o644, []byte("It works\n"))
	})
	for _, img := range []image.Image{
		{Name: "agnhost:2.56", Layers: agnhost, Command: []string{"/agnhost"}, IsEntrypoint: true, Args: []string{"pause"}},
		{Name: "busybox:1.37.0-1", Layers: busybox, Command: []string{"sh"}},
		{Name: "nonroot:1.4", Layers: busybox, Command: []string{"sh"}, User: "1234"},
		{Name: "nonewprivs:1.3", Layers: setuid, Command: []string{"nnp"}},
		{Name: "pause:3.10.1", Layers: servers, Command: []string{"/pause"}, IsEntrypoint: true, User: "65535:65535"},
		{Name: "nginx:1.14-4", Layers: servers, Command: []string{"/serve"}},
		{Name: "httpd:2.4.38-4", Layers: servers, Command: []string{"/serve"}},
		{Name: "httpd:2.4.39-4", Layers: servers, Command: []string{"/serve"}},
	} {
		img.Name = suiteRegistry + "/" + img.Name
		check(t, c.load(img))
	}
}

// RouteToPodsOf lets the cluster's API server reach another cluster's pods, as remote.routed expects. It needs root.
func (c *Cluster) RouteToPodsOf(t T, other *Cluster) {
	t.Helper()
	other.needNode(t)
	if out, err := c.machine.Command("ip", "route", "replace", other.podCIDR(), "via", other.Address).CombinedOutput(); err != nil {
		t.Fatalf("routing from cluster %q to the pods of %q: %v: %s", c.Name, other.Name, err, out)
	}
}
