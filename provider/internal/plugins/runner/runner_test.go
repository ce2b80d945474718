package runner

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/plugins/runner/testdata/faulty"
	"github.com/farnode/farnode/provider/plugin"
	server "github.com/farnode/farnode/provider/plugin/sidecar"
)

func host(do string) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "p", "uid": do, "annotations": map[string]any{"do": do}}}
}

// open returns the faulty plugin in one form, once it answers. Its timeout is too long to matter.
func open(t *testing.T, form catalog.Form) *Runner {
	t.Helper()
	p, dir := faulty.Plugin{Release: make(chan struct{})}, t.TempDir()
	entry := catalog.Entry{Name: p.Name(), Form: form, Compiled: p, Runtime: &catalog.Runtime{
		Wasm: filepath.Join(dir, "m.wasm"), GRPC: "unix://" + filepath.Join(dir, "s"), Timeout: time.Minute, Memory: 64 << 20,
	}}
	switch form {
	case catalog.Wasm:
		build := exec.CommandContext(t.Context(), "go", "build", "-o", entry.Runtime.Wasm, "./testdata/faulty/wasm")
		build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	case catalog.Sidecar:
		go func() { _ = server.Serve(t.Context(), entry.Runtime.GRPC, p) }() // a failure shows below
	}
	e, err := OpenEntry(t.Context(), entry)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { close(p.Release); Chain{e}.Close() })
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err = e.Describe(ctx)
		return err == nil, nil
	}) != nil {
		t.Fatal(err)
	}
	return e
}

func mustWait(t *testing.T, err error, want string) {
	t.Helper()
	if f := fault.As(err); f == nil || f.Terminal || f.Reason != fault.PluginFailed || !strings.HasPrefix(f.Message, `plugin "faulty" failed: `) || !strings.Contains(f.Message, want) {
		t.Errorf("got %v, want to wait for the plugin with %q", err, want)
	}
}

func TestEachFormFailsOneCallAtATime(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(secret, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, form := range []catalog.Form{catalog.Compiled, catalog.Wasm, catalog.Sidecar} {
		t.Run(string(form), func(t *testing.T) {
			e := open(t, form)
			faults := map[string]string{
				"fail": "the database is down", "panic": "panic: oops", "nothing": "it returned no copy", "nan": "not JSON", "huge": "larger than 3 MiB",
			}
			hangs := []string{"hang"}
			if form == catalog.Wasm {
				faults["garble"], faults["exit"], faults["hoard"] = "cannot be read", "exit_code(3)", "out of memory at 64Mi"
				faults["read "+secret], faults["look"], faults["look again"] = "open "+secret, "call 1 sees 0 variables", "call 1 sees 0 variables"
				hangs = append(hangs, "spin")
			}
			for do, want := range faults {
				_, err := e.Copy(t.Context(), "east", host(do), nil)
				mustWait(t, err, want)
			}
			e.timeout = 50 * time.Millisecond
			for _, do := range hangs {
				_, err := e.Copy(t.Context(), "east", host(do), nil)
				mustWait(t, err, "no answer within 50ms")
			}
			e.timeout = time.Minute
			checkAnswers(t, e)
		})
	}
}

func checkAnswers(t *testing.T, e *Runner) {
	t.Helper()
	const large = int64(1<<62 + 1)
	source, before := host(""), map[string]any{"spec": []any{large, 0.5}}
	after, err := e.Copy(t.Context(), "east", source, before)
	want := map[string]any{"spec": []any{large, 0.5}, "metadata": map[string]any{"labels": map[string]any{"seen": "east"}}}
	if diff := cmp.Diff(want, after) + cmp.Diff(host(""), source); err != nil || diff != "" || len(before) != 1 {
		t.Errorf("%v; the argument is now %v; (-want +got):\n%s", err, before, diff)
	}
	if _, err := e.Copy(t.Context(), "east", host("refuse"), nil); !fault.IsTerminal(err) || err.Error() != `plugin "faulty" refused it: not today` {
		t.Errorf("got %v, want a refusal", err)
	}
	other := host("panic")
	other["apiVersion"] = "example.com/v1"
	if _, err := e.Copy(t.Context(), "east", other, before); err != nil {
		t.Errorf("it was called for a kind that it does not want: %v", err)
	}
	if status, err := e.Status(t.Context(), "east", source, nil); err != nil || status["message"] != "adjusted" {
		t.Errorf("got the status %v, %v", status, err)
	}
	for do, want := range map[string]string{"panic": "panic: oops", "refuse": "too late"} {
		_, err = e.Status(t.Context(), "east", host(do), nil)
		mustWait(t, err, want)
	}
}

type counted struct {
	faulty.Plugin
	calls *atomic.Int32
}

func (c counted) Copy(ctx context.Context, r *plugin.CopyRequest) error {
	c.calls.Add(1)
	return c.Plugin.Copy(ctx, r)
}

func TestRetriesDoNotPileUpInAPluginThatCannotBeStopped(t *testing.T) {
	e, p := open(t, catalog.Compiled), counted{faulty.Plugin{Release: make(chan struct{})}, &atomic.Int32{}}
	e.transport, e.timeout = compiled{p}, 50*time.Millisecond
	for range 5 {
		_, err := e.Copy(t.Context(), "east", host("hang"), nil)
		mustWait(t, err, "no answer")
	}
	if calls := p.calls.Load(); calls > 1 {
		t.Errorf("%d calls hang", calls)
	}
	close(p.Release)
	if err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := e.Copy(ctx, "east", host("hang"), nil)
		return err == nil, nil
	}); err != nil {
		t.Errorf("the call is never made again: %v", err)
	}
}

// canned answers every request alike, as a plugin in another language might.
type canned string

func (c canned) exchange(context.Context, []byte) ([]byte, error) { return []byte(c), nil }

func (canned) close() {}

func TestAnAnswerThatIsNotTheProtocolLetsNothingPass(t *testing.T) {
	const version = `{"version": "farnode.dev/plugin/v1"`
	for answer, want := range map[canned]string{
		"":                               "cannot be read",
		"[]":                             "cannot be read",
		"null":                           `has version ""`,
		version + "} {}":                 "text follows",
		version + "}":                    "no description",
		version + `, "description": {}}`: "no copy",
		version + `, "object": 1}`:       "cannot be read",
	} {
		_, err := (&Runner{name: "faulty", timeout: time.Minute, transport: answer}).Copy(t.Context(), "east", host(""), nil)
		mustWait(t, err, want)
	}
}
