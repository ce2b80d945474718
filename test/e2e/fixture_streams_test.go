package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/farnode/farnode/test/sandbox"
)

// stream starts kubectl on the host. Its result reads up to the next line that matches want in full, and returns the groups.
func (r kindsRig) stream(args ...string) func(want string) []string {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 2*sandbox.Timeout)
	cmd := r.host.KubectlCommand(ctx, append([]string{"--namespace", r.namespace}, args...)...)
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	r.must(errors.Join(err, cmd.Start()))
	r.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	lines := bufio.NewScanner(out)
	return func(want string) []string {
		r.Helper()
		var skipped []string
		for pattern := regexp.MustCompile("^" + want + "$"); lines.Scan(); skipped = append(skipped, lines.Text()) {
			if groups := pattern.FindStringSubmatch(lines.Text()); groups != nil {
				return groups
			}
		}
		r.Fatalf("kubectl %s ended without printing %s:\n%s", args, want, strings.Join(skipped, "\n"))
		return nil
	}
}

// gatedPod is a pod spec that prints "started", waits for openGate, prints "gate-open" and runs last.
func (r kindsRig) gatedPod(container, last string) string {
	script := "trap 'exit 143' TERM; echo started; until [ -e /tmp/go ]; do sleep 0.2; done; echo gate-open; " + last
	return fmt.Sprintf(`{nodeSelector: {%s}, restartPolicy: Never, containers: [{name: %s, image: %s, command: [sh, -c, %q],
      resources: {requests: {cpu: 1m}, limits: {cpu: 500m, memory: 256Mi}}}]}`, r.selector, container, sandbox.BusyboxImage, script)
}

// finishPod lets a gatedPod end, and shows on the way that its shadow's logs are followed as they are written.
func (r kindsRig) finishPod(pod string) {
	r.Helper()
	expect := r.stream("logs", "--follow", pod)
	expect("started")
	r.openGate(pod)
	expect("gate-open")
}

// openGate ignores the exit code, since the container may end before touch is seen to.
func (r kindsRig) openGate(pod string) {
	r.Helper()
	if result := r.host.TryKubectl(r, "", "exec", "--namespace", r.namespace, pod, "--", "touch", "/tmp/go"); result.ExitCode != 0 {
		r.Logf("exec in %s: %s", pod, result.Stderr)
	}
}
