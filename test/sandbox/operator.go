package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// An operator says how to run a real operator as a plain process.
type operator struct {
	tool  programs.Tool
	kinds []Kind
	// loadImages is called only on a cluster that has a node.
	loadImages func(*Cluster) error
	command    func(*Cluster, launch) (*exec.Cmd, error)
	// webhooks is nil if none is registered.
	webhooks *webhooks
	// probeInConfig is for an operator that has no flag for the launch's probe.
	probeInConfig bool
}

// A launch is one run of an operator. Its dir holds a file named kubeconfig.
type launch struct {
	binary, dir string
	// namespace is empty for all namespaces.
	namespace string
	// probe is the address for /readyz.
	probe       string
	webhookPort int
}

// needOperator runs one operator for all namespaces and all tests, until the sandbox ends.
func (c *Cluster) needOperator(t T, o operator) {
	t.Helper()
	log := c.path(filepath.Join(o.tool.Name, "operator.log"))
	check(t, c.provide(o.tool.Name, func() error {
		_, err := c.runOperator(o, filepath.Dir(log), "")
		return err
	}))
	showOnFailure(t, log)
}

// startOperator runs an operator until the test ends.
func (c *Cluster) startOperator(t T, o operator, namespace string) {
	t.Helper()
	p, err := c.runOperator(o, c.sandbox.tempDir(t), namespace)
	check(t, err)
	t.Cleanup(p.kill)
	showOnFailure(t, p.logPath)
}

func showOnFailure(t T, log string) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s", tail(log, 15))
		}
	})
}

func (c *Cluster) runOperator(o operator, dir, namespace string) (*process, error) {
	l := launch{dir: dir, namespace: namespace, probe: hostPort("127.0.0.1", FreePort()), webhookPort: FreePort()}
	err := together(
		func() (err error) {
			l.binary, err = c.sandbox.store.Build(o.tool)
			return err
		},
		func() error { return c.installCRDs(c.alive, o.kinds...) },
		func() error {
			if c.Node == "" {
				return nil
			}
			return o.loadImages(c)
		})
	if err != nil {
		return nil, err
	}
	if _, err := c.certificateUser(filepath.Join(dir, "kubeconfig"), o.tool.Name, "system:masters"); err != nil {
		return nil, err
	}
	cmd, err := o.command(c, l)
	if err != nil {
		return nil, err
	}
	if !o.probeInConfig {
		cmd.Args = append(cmd.Args, "--health-probe-bind-address="+l.probe)
	}
	cmd.Dir, cmd.Env = dir, append(os.Environ(), cmd.Env...)
	if o.webhooks != nil {
		cmd.Env = append(cmd.Env, "TMPDIR="+dir)
		if err := errors.Join(c.writeWebhookCertificate(l), c.registerWebhooks(o, l)); err != nil {
			return nil, err
		}
	}
	p, err := startProcess(cmd, filepath.Join(dir, "operator.log"))
	if err != nil {
		return nil, err
	}
	if err := p.awaitReady("http://" + l.probe + "/readyz"); err != nil {
		p.kill()
		return nil, fmt.Errorf("%s on cluster %q: %w; %s", o.tool.Name, c.Name, err, tail(p.logPath, 15))
	}
	return p, nil
}

func (p *process) awaitReady(url string) error {
	alive, died := context.WithCancelCause(context.Background())
	go func() {
		<-p.exited
		died(errors.New("it exited"))
	}()
	client := http.Client{Timeout: Timeout}
	return poll(alive, startLimit, func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	})
}
