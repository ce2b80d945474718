package sandbox

import (
	"context"
	"os"
	"os/exec"
	"strings"
)

// A Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// KubectlCommand prepares kubectl as the admin, for tests that stream. A --kubeconfig in args wins.
func (c *Cluster) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.program("kubectl"), args...)
	cmd.Env = append(withoutProxies(os.Environ()), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path("kubectl-cache"), "KUBERC=off")
	return cmd
}

// TryKubectl runs kubectl with this standard input. An exit code other than 0 does not fail the test.
func (c *Cluster) TryKubectl(t T, stdin string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.KubectlCommand(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("kubectl %q on cluster %q did not finish: %v\n%s%s", args, c.Name, err, &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// Kubectl returns kubectl's standard output, and fails the test if kubectl fails.
func (c *Cluster) Kubectl(t T, args ...string) string {
	t.Helper()
	result := c.TryKubectl(t, "", args...)
	if result.ExitCode != 0 {
		t.Fatalf("kubectl %q on cluster %q exited with %d:\n%s%s", args, c.Name, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
