package sandbox

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/farnode/farnode/test/sandbox/internal/pki"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

var otelCollector = programs.Tool{Name: "otelcol", Module: "go.opentelemetry.io/collector/otelcol", Optimised: true}

// With no batch processor, and with rotation, which turns off the exporter's buffer, what is acknowledged is in the file.
const collectorConfig = `receivers:
  otlp:
    protocols:
      grpc: {endpoint: "%[1]s", %[3]s}
      http: {endpoint: "%[2]s", %[3]s}
exporters: {file: {path: "%[4]s", rotation: {max_megabytes: 100000}}}
extensions: {bearertokenauth: {token: "%[5]s"}}
service:
  extensions: [bearertokenauth]
  pipelines: {logs: {receivers: [otlp], exporters: [file]}}
`

// A Collector is the real OpenTelemetry Collector on loopback, with its default limits. It is killed when its test ends.
type Collector struct {
	// GRPC and HTTP are the URLs of its receivers.
	GRPC, HTTP string
	// TLS is the data of a Secret with its CA and a client certificate, if it has a token.
	TLS map[string][]byte

	t                         T
	binary, dir, token, guard string
	addresses                 [2]string
	process                   *process
	// read is how much Read has had of each start's file.
	read []int64
}

// StartCollector returns when the Collector listens. With a token it asks for that, and for TLS with a client certificate.
func (s *Sandbox) StartCollector(t T, token string) *Collector {
	t.Helper()
	binary, err := s.store.Build(otelCollector)
	check(t, err)
	c := &Collector{t: t, binary: binary, dir: s.tempDir(t), token: token}
	c.addresses = [2]string{hostPort("127.0.0.1", FreePort()), hostPort("127.0.0.1", FreePort())}
	scheme := "http://"
	if token != "" {
		scheme = "https://"
		c.secure()
	}
	c.GRPC, c.HTTP = scheme+c.addresses[0], scheme+c.addresses[1]
	showOnFailure(t, filepath.Join(c.dir, "collector.log"))
	c.Start()
	return c
}

func (c *Collector) secure() {
	ca, err := pki.NewCA("collector")
	check(c.t, err)
	serving, err := ca.Server("127.0.0.1")
	check(c.t, err)
	client, err := ca.Client("farnode")
	check(c.t, err)
	check(c.t, cmp.Or(ca.Write(filepath.Join(c.dir, "ca")), serving.Write(filepath.Join(c.dir, "serving"))))
	c.TLS = map[string][]byte{"ca.crt": ca.Cert, "tls.crt": client.Cert, "tls.key": client.Key}
	c.guard = fmt.Sprintf(`auth: {authenticator: bearertokenauth},
        tls: {cert_file: "%[1]s/serving.crt", key_file: "%[1]s/serving.key", client_ca_file: "%[1]s/ca.crt"}`, c.dir)
}

// Start undoes Kill. Each start has a file of its own, since the last may end in half a request.
func (c *Collector) Start() {
	c.t.Helper()
	config := filepath.Join(c.dir, "config.yaml")
	text := fmt.Appendf(nil, collectorConfig, c.addresses[0], c.addresses[1], c.guard, c.file(len(c.read)), cmp.Or(c.token, "unused"))
	check(c.t, os.WriteFile(config, text, 0o600))
	p, err := startProcess(exec.Command(c.binary, "--config=file:"+config), filepath.Join(c.dir, "collector.log"))
	check(c.t, err)
	c.t.Cleanup(p.kill)
	c.process, c.read = p, append(c.read, 0)
	for _, address := range c.addresses {
		Eventually(c.t, func() error {
			if !p.running() {
				c.t.Fatalf("the Collector has exited")
			}
			connection, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return connection.Close()
		})
	}
}

// Kill sends SIGKILL and returns when the process is gone.
func (c *Collector) Kill() { c.process.kill() }

func (c *Collector) file(start int) string {
	return filepath.Join(c.dir, fmt.Sprintf("records-%d.json", start))
}

// A LogRecord is what the Collector has written of one.
type LogRecord struct {
	Time time.Time
	Body string
	// Resource and Attributes have numbers as text.
	Resource, Attributes map[string]string
}

// Read calls see for each record that has arrived since the last call, in order.
func (c *Collector) Read(see func(LogRecord)) {
	c.t.Helper()
	for start := range c.read {
		file, err := os.Open(c.file(start))
		if os.IsNotExist(err) {
			continue
		}
		check(c.t, err)
		defer file.Close()
		_, err = file.Seek(c.read[start], io.SeekStart)
		check(c.t, err)
		requests := bufio.NewReader(file)
		for line, err := requests.ReadBytes('\n'); err == nil; line, err = requests.ReadBytes('\n') {
			c.read[start] += int64(len(line))
			check(c.t, readRequest(line, see))
		}
	}
}

type otlpValue struct{ StringValue, IntValue string }

type otlpAttributes []struct {
	Key   string
	Value otlpValue
}

func (attributes otlpAttributes) byKey() (all map[string]string) {
	if len(attributes) > 0 {
		all = map[string]string{}
	}
	for _, a := range attributes {
		all[a.Key] = a.Value.StringValue + a.Value.IntValue
	}
	return all
}

func readRequest(line []byte, see func(LogRecord)) error {
	var request struct {
		ResourceLogs []struct {
			Resource  struct{ Attributes otlpAttributes }
			ScopeLogs []struct {
				LogRecords []struct {
					TimeUnixNano int64 `json:",string"`
					Body         otlpValue
					Attributes   otlpAttributes
				}
			}
		}
	}
	if err := json.Unmarshal(line, &request); err != nil {
		return err
	}
	for _, logs := range request.ResourceLogs {
		resource := logs.Resource.Attributes.byKey()
		for _, scope := range logs.ScopeLogs {
			for _, r := range scope.LogRecords {
				see(LogRecord{time.Unix(0, r.TimeUnixNano), r.Body.StringValue, resource, r.Attributes.byKey()})
			}
		}
	}
	return nil
}
