package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farnode/farnode/provider/plugin"
)

// catalogCounter counts the readings of the catalog, each of which asks a compiled plugin for its name once.
type catalogCounter struct{ reads atomic.Int32 }

func (c *catalogCounter) Name() string {
	c.reads.Add(1)
	return "counter"
}

func (*catalogCounter) Copy(context.Context, *plugin.CopyRequest) error { return nil }

func TestACommandReadsTheCatalogOnce(t *testing.T) {
	inNewDir(t, map[string]string{"pod.yaml": plainPod, "p/toy.yaml": toyDefinition})
	for _, args := range []string{"render -f pod.yaml --node-name east", "plugin list", "join east --dry-run=all"} {
		counter := &catalogCounter{}
		if got := farnode(t, args+" --plugin-dir p", counter); got.code != 0 || counter.reads.Load() != 1 {
			t.Errorf("farnode %s read the catalog %d times; exit code %d, %s", args, counter.reads.Load(), got.code, got.errs)
		}
	}
}

// logWatcher is a log that calls seen for a line that holds text.
type logWatcher struct {
	text string
	seen func()
}

func (w logWatcher) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.text) {
		w.seen()
	}
	return len(line), nil
}

func TestRunReadsTheCatalogOnceAtStartAndOnceForAReload(t *testing.T) {
	// The first request shows that the config has been read, and comes before farnode watches the file.
	changeConfig := sync.OnceValue(func() error { return os.WriteFile("config.yaml", []byte(configHeader+"pool: b\n"), 0o600) })
	readAtStart := []string{"/api/v1/namespaces/kube-system", "/api/v1/namespaces/kube-public"}
	emptyHost := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if changeConfig() != nil || !slices.Contains(readAtStart, r.URL.Path) {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "host"}}`)
	}))
	defer emptyHost.Close()
	inNewDir(t, map[string]string{"config.yaml": configHeader, "k": strings.Replace(kubeconfig, "https://127.0.0.1:1", emptyHost.URL, 1)})

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var reloaded atomic.Bool
	log := logWatcher{"the changed config is in force", func() {
		reloaded.Store(true)
		stop()
	}}
	counter := &catalogCounter{}
	args := "run --config config.yaml --kubeconfig k --remote-kubeconfig k --tls-self-signed --metrics-address= --address 127.0.0.1"
	code := Main(ctx, strings.Fields(fmt.Sprint(args, " --port ", freePort(t))), Streams{Out: log, Err: log}, counter)
	if code != 0 || !reloaded.Load() {
		t.Fatalf("exit code %d; reloaded: %v", code, reloaded.Load())
	}
	if reads := counter.reads.Load(); reads != 2 {
		t.Errorf("the catalog was read %d times, want 2", reads)
	}
}

func freePort(t *testing.T) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
