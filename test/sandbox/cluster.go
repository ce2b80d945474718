package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/test/sandbox/internal/jail"
	"github.com/farnode/farnode/test/sandbox/internal/pki"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

const (
	startLimit = 4 * time.Minute
	// factsFile lets another process reuse the cluster.
	factsFile = "cluster.json"
)

// A Cluster is a running Kubernetes cluster. Its clients and kubeconfig are those of the user "admin".
type Cluster struct {
	facts
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	sandbox *Sandbox
	dir     string
	audit   auditLog
	// provided holds the images and operators that tests share.
	provided onceEach[struct{}]

	apiServerFlags []string

	machine *jail.Machine
	daemons []*process
	kubelet *process
	// alive ends, with the daemon's last words as its cause, when a daemon exits.
	alive context.Context
	died  context.CancelCauseFunc
}

type facts struct {
	Name string
	// Release is the cluster's Kubernetes.
	Release programs.Release
	// Address is the IP address of the API server and of the node.
	Address string
	// Server is the API server's URL.
	Server string
	// Node is the name of the real node, if there is one.
	Node string
	// CA signs every certificate of the cluster, in PEM.
	CA pki.Pair
	// Port is the cluster's place on the sandbox's LAN.
	Port jail.Port
}

func (s *Sandbox) newCluster(dir string) *Cluster {
	c := &Cluster{sandbox: s, dir: dir}
	c.alive, c.died = context.WithCancelCause(context.Background())
	return c
}

// start tries twice, and prints why the first try failed. A node's daemons have been seen to fail
// to start, rarely, and a shared cluster that is missing would fail every test.
func (s *Sandbox) start(name, dir string, node bool, flags ...string) (*Cluster, error) {
	c, err := s.tryStart(name, dir, node, flags)
	if err == nil || !node {
		return c, err
	}
	fmt.Fprintf(os.Stderr, "sandbox: trying once more after this: %v\n", err)
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return s.tryStart(name, dir, node, flags)
}

func (s *Sandbox) tryStart(name, dir string, node bool, flags []string) (*Cluster, error) {
	c := s.newCluster(dir)
	c.Name, c.Release, c.apiServerFlags = name, s.versions.of(name), flags
	steps := []func() error{c.place, c.connect, c.startControlPlane}
	if node {
		c.Node = name + "-worker"
		steps = append(steps, c.startNode)
	}
	for _, step := range append(steps, c.awaitControllers, c.saveFacts) {
		if err := step(); err != nil {
			c.stop()
			return nil, fmt.Errorf("cluster %q: %w", name, err)
		}
	}
	return c, nil
}

func (s *Sandbox) attach(dir string) (*Cluster, error) {
	data, err := os.ReadFile(filepath.Join(dir, factsFile))
	if err != nil {
		return nil, fmt.Errorf("the sandbox in $%s lacks this cluster: %w", ReuseVariable, err)
	}
	c := s.newCluster(dir)
	if err := json.Unmarshal(data, &c.facts); err != nil {
		return nil, err
	}
	return c, c.connect()
}

func (c *Cluster) saveFacts() error {
	data, err := json.Marshal(c.facts)
	if err != nil {
		return err
	}
	return os.WriteFile(c.path(factsFile), data, 0o600)
}

// place gives the cluster a directory, an address and an authority.
func (c *Cluster) place() (err error) {
	c.Address = c.sandbox.Address()
	if c.sandbox.HasNodes() {
		c.machine, err = jail.StartMachine()
		if err != nil {
			return err
		}
		c.Port, c.Address = c.machine.Port, c.machine.Port.Address()
	}
	c.Server = "https://" + hostPort(c.Address, FreePort())
	c.CA, err = pki.NewCA(c.Name + "-ca")
	if err != nil {
		return err
	}
	return os.MkdirAll(c.dir, 0o700)
}

func (c *Cluster) connect() error {
	c.Kubeconfig = c.path("admin.kubeconfig")
	admin, err := c.certificateUser(c.Kubeconfig, "admin", "system:masters")
	if err != nil {
		return err
	}
	c.Config, c.Client = admin.Config, admin.Client
	c.Dynamic, err = dynamic.NewForConfig(c.Config)
	return err
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) program(name string) string {
	return filepath.Join(cmp.Or(c.Release.Bin, c.sandbox.kubernetes.Bin), name)
}

func (c *Cluster) daemon(name, program string, args ...string) error {
	command := exec.Command
	if c.machine != nil {
		command = c.machine.Command
	}
	cmd := command(program, args...)
	// Memory is plentiful and cores are not.
	cmd.Env = append(os.Environ(), "GOGC=200")
	return c.supervise(cmd, c.path(name+".log"))
}

func (c *Cluster) supervise(cmd *exec.Cmd, logPath string) error {
	p, err := startProcess(cmd, logPath)
	if err != nil {
		return err
	}
	c.daemons = append(c.daemons, p)
	go func() {
		<-p.exited
		if !p.replaced.Load() {
			c.died(fmt.Errorf("%s exited; %s", strings.TrimSuffix(filepath.Base(logPath), ".log"), tail(logPath, 15)))
		}
	}()
	return nil
}

// await waits for a step of the start, and gives up as soon as a daemon exits.
func (c *Cluster) await(what string, condition func(context.Context) error) error {
	err := poll(c.alive, startLimit, func() error {
		ctx, cancel := context.WithTimeout(c.alive, 10*time.Second)
		defer cancel()
		return condition(ctx)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

func (c *Cluster) stop() {
	if c.machine != nil {
		c.machine.Stop()
	}
	for _, p := range c.daemons {
		p.kill()
	}
}

// Cut drops every packet to and from the cluster, until Mend or the end of the test. It needs root.
// That hits every test that shares the cluster: cut a private one, or use a Link.
func (c *Cluster) Cut(t T) {
	t.Helper()
	c.sandbox.NeedNodes(t)
	check(t, c.Port.Unplug())
	t.Cleanup(func() { c.Mend(t) })
}

// Mend undoes Cut.
func (c *Cluster) Mend(t T) {
	t.Helper()
	check(t, c.Port.Plug())
}

func (c *Cluster) provide(what string, step func() error) error {
	_, err := c.provided.do(what, func() (struct{}, error) { return struct{}{}, step() })
	return err
}

func (c *Cluster) writeFiles(contents map[string]string) (err error) {
	for name, content := range contents {
		path := c.path(name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return err
}

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }
