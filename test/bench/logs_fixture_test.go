//go:build bench

package bench

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"hash/crc32"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// An arrival is one line at the receiver.
type arrival struct {
	written, received time.Time
	size              int
}

// receiver acknowledges OTLP over HTTP, and only notes the times. A Collector would take from the cores that are measured.
type receiver struct {
	url      string
	mu       sync.Mutex
	body     bytes.Buffer
	arrivals []arrival
}

func (r *rig) startReceiver() *receiver {
	c := &receiver{}
	server := httptest.NewServer(c)
	r.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *receiver) config(more string) string {
	return fmt.Sprintf("logs: {export: {endpoint: %q}, %s}\n", c.url, more)
}

func (c *receiver) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.body.Reset()
	if _, err := c.body.ReadFrom(r.Body); err != nil {
		return
	}
	const resourceLogs, scopeLogs, logRecords, timeUnixNano = 1, 2, 2, 1
	now := time.Now()
	for resource := range fields(c.body.Bytes(), resourceLogs) {
		for scope := range fields(resource, scopeLogs) {
			for record := range fields(scope, logRecords) {
				for stamp := range fields(record, timeUnixNano) {
					written, _ := protowire.ConsumeFixed64(stamp)
					c.arrivals = append(c.arrivals, arrival{time.Unix(0, int64(written)), now, len(record)})
				}
			}
		}
	}
}

// fields yields the values of one field of a protobuf message.
func fields(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			number, kind, tag := protowire.ConsumeTag(message)
			end := tag + protowire.ConsumeFieldValue(number, kind, message[tag:])
			value := message[tag:end]
			if message = message[end:]; kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if number == wanted && !yield(value) {
				return
			}
		}
	}
}

// take returns what has arrived since the last call.
func (c *receiver) take() (taken []arrival) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken, c.arrivals = c.arrivals, nil
	return taken
}

// restartWith takes a config file after its header.
func (r *rig) restartWith(f *sandbox.Farnode, config string) {
	f.Stop()
	r.must(os.WriteFile(f.ConfigFile, []byte("apiVersion: farnode.dev/v1alpha1\nkind: Config\n"+config), 0o600))
	f.Restart()
}

// linePeriod is how often each container of a playedLogs prints.
const linePeriod = 5 * time.Second

// playedLogs is the played node's kubelet, for logs alone. The containers of one namespace print for ever, and all others one line.
type playedLogs struct {
	namespace string
	began     time.Time
	followers atomic.Int64
}

func (r *rig) playLogs(namespace string) *playedLogs {
	pair, err := r.remote.CA.Server(box.Address())
	r.must(err)
	certificate, err := pair.TLS()
	r.must(err)
	port := sandbox.FreePort()
	listener, err := tls.Listen("tcp", net.JoinHostPort(box.Address(), strconv.Itoa(port)),
		&tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}})
	r.must(err)
	k, routes := &playedLogs{namespace: namespace, began: time.Now().Add(-linePeriod)}, http.NewServeMux()
	routes.Handle("GET /containerLogs/{namespace}/{pod}/{container}", k)
	server := &http.Server{Handler: routes}
	go func() { _ = server.Serve(listener) }()
	r.Cleanup(func() { _ = server.Close() })
	const status = `{"status": {"addresses": [{"type": "InternalIP", "address": %q}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`
	_, err = r.remote.core.CoreV1().Nodes().
		Patch(r.ctx, playedNode, types.MergePatchType, fmt.Appendf(nil, status, box.Address(), port), metav1.PatchOptions{}, "status")
	r.must(err)
	return k
}

func (k *playedLogs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The containers print at all points of the period.
	next := k.began.Add(time.Duration(crc32.ChecksumIEEE([]byte(r.PathValue("pod")))%1000) * linePeriod / 1000)
	printNext := func() {
		_, _ = fmt.Fprintf(w, "%s %099d\n", next.UTC().Format("2006-01-02T15:04:05.000000000Z07:00"), next.Unix())
		next = next.Add(linePeriod)
	}
	if r.PathValue("namespace") != k.namespace {
		printNext()
		return
	}
	query := r.URL.Query()
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime")) // Without one, the log is read from its start.
	if lines, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		since = time.Now().Add(-time.Duration(lines) * linePeriod)
	}
	for next.Before(since) {
		next = next.Add(linePeriod)
	}
	for next.Before(time.Now()) {
		printNext()
	}
	if query.Get("follow") != "true" {
		return
	}
	k.followers.Add(1)
	defer k.followers.Add(-1)
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(time.Until(next)):
			printNext()
		}
	}
}
