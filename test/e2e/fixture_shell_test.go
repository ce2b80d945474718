package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farnode/farnode/test/sandbox"
)

// A shell runs commands as a user with two kubeconfig contexts does, outside the checkout. The current context is the host.
type shell struct {
	*rig
	// program is farnode, or kubectl farnode.
	program []string
	env     []string
}

func (r *rig) shell(program ...string) shell {
	if len(program) == 0 {
		program = []string{box.FarnodeBinary(r)}
	}
	return shell{
		r, program, []string{
			"KUBECONFIG=" + r.host.Kubeconfig + string(filepath.ListSeparator) + r.remote.Kubeconfig, "HOME=" + r.TempDir(),
		},
	}
}

func (s shell) try(args ...string) sandbox.Result {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 2*sandbox.Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, s.program[0], slices.Concat(s.program[1:], args)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = box.Dir(), append(os.Environ(), s.env...), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		s.Fatalf("%s did not finish: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	if s.remoteUser != nil && strings.Contains(stdout.String()+stderr.String(), s.remoteUser.Token) {
		s.Errorf("%q prints the remote's token", args)
	}
	return sandbox.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// do wants success, and returns the standard output.
func (s shell) do(args ...string) string {
	s.Helper()
	result := s.try(args...)
	if result.ExitCode != 0 {
		s.Fatalf("%s %q exits with %d:\n%s%s", filepath.Base(s.program[0]), args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func (s shell) checkRefuses(words string, args ...string) {
	s.Helper()
	if result := s.try(args...); result.ExitCode == 0 || !strings.Contains(result.Stderr, words) {
		s.Fatalf("%q should fail with %q, but exits with %d:\n%s%s", args, words, result.ExitCode, result.Stdout, result.Stderr)
	}
}

func (r *rig) checkHas(what, text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

type finding struct{ Check, Result, Detail, Fix, YAML string }

// awaitFinding runs doctor until a check has this result and these words.
// It holds every run to the exit code and the fixes that the results call for.
func (s shell) awaitFinding(check, result, words string, args ...string) (found finding) {
	s.Helper()
	sandbox.Eventually(s, func() error {
		run := s.try(append([]string{"doctor", s.node, "-o", "json"}, args...)...)
		var all []finding
		if err := json.Unmarshal([]byte(run.Stdout), &all); err != nil {
			return fmt.Errorf("doctor prints no JSON: %s%s", run.Stdout, run.Stderr)
		}
		if failed := slices.ContainsFunc(all, func(f finding) bool { return f.Result == "FAIL" }); failed != (run.ExitCode == 1) {
			s.Fatalf("doctor exits with %d after:\n%s", run.ExitCode, run.Stdout)
		}
		for _, f := range all {
			needsFix := f.Result == "FAIL" || f.Result == "warn"
			if needsFix && f.Fix == "" {
				s.Fatalf("doctor gives no fix for %+v", f)
			}
			if f.Check == check && f.Result == result && strings.Contains(f.Detail, words) {
				found = f
			}
		}
		return wantThat(found.Check != "", "doctor does not say %s of %q with %q:\n%s", result, check, words, run.Stdout)
	})
	s.Logf("doctor: %s %s: %s; fix: %s", found.Result, found.Check, found.Detail, found.Fix)
	return found
}
