package doctor

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

func TestTheProbeTriesOnlyWhatItsNamespaceMayUse(t *testing.T) {
	network := config.Network{HostServices: []config.HostService{
		{Namespace: "flyte", Name: "minio"}, {Namespace: "flyte", Name: "admin", For: []string{"other"}},
	}}
	listed := []corev1.Service{serviceIn("minio", "TCP", "UDP"), serviceIn("admin", "TCP")}
	if got := serviceAddresses(network, listed, "team"); !slices.Equal(got, []string{"minio.flyte:80"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheProbeTellsAResetFromAnythingThatAServiceDoes(t *testing.T) {
	readByte := func(conn *net.TCPConn) { _, _ = conn.Read(make([]byte, 1)) }
	servers := []struct {
		want  string
		serve func(*net.TCPConn)
	}{
		{"ok: *answers through", func(c *net.TCPConn) { readByte(c); _, _ = c.Write([]byte("HTTP")); _, _ = io.Copy(io.Discard, c) }},
		{"ok: *no answer", func(c *net.TCPConn) { _ = c.CloseWrite(); _, _ = io.Copy(io.Discard, c) }},
		{"ok: *no answer", func(c *net.TCPConn) { _, _ = io.Copy(io.Discard, c) }},
		{"ok: *no answer", func(c *net.TCPConn) { readByte(c); tunnel.Reset(c) }},
		// On loopback, a reset that comes at once may fail the connect itself.
		{"FAIL: ", tunnel.Reset},
		{"FAIL: *reaches no relay", nil},
	}
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, listenFor(t, server.serve))
	}
	shorter := strings.NewReplacer(`"$2" 25`, `"$2" 3`, `"$2" 15`, `"$2" 3`)
	log := runInBusybox(t, shorter.Replace(tunnelScript), servicesVariable+"="+strings.Join(addresses, " "))
	for i, finding := range judgeTunnel(log, addresses) {
		expect(t, servers[i].want, finding)
	}
	expect(t, "FAIL: *is reset", judgeTunnel("service 0 reset\n", addresses[:1])...)
}

// listenFor returns an address on loopback, at which nothing listens if serve is nil.
func listenFor(t *testing.T, serve func(*net.TCPConn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	if serve == nil {
		_ = listener.Close()
	}
	go tunnel.Serve(listener, func(conn *net.TCPConn) {
		defer conn.Close()
		serve(conn)
	})
	return listener.Addr().String()
}

// runInBusybox runs a script with the programs that the probe's image has.
func runInBusybox(t *testing.T, script, variable string) string {
	t.Helper()
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		t.Skip("this machine has no busybox")
	}
	dir := t.TempDir()
	for _, program := range []string{"sh", "nc", "dd", "timeout"} {
		if err := os.Symlink(busybox, filepath.Join(dir, program)); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "sh"), "-c", script)
	cmd.Env = []string{"PATH=" + dir, variable}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}
