package sidecar

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
)

func listen(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestServeReplacesOnlyAStaleSocket(t *testing.T) {
	dir := t.TempDir()
	listen(t, filepath.Join(dir, "live"))
	stale := listen(t, filepath.Join(dir, "stale"))
	stale.SetUnlinkOnClose(false)
	if err := stale.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	// With an ended context, Serve returns as soon as it has listened.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, serves := range map[string]bool{"new": true, "stale": true, "live": false, "file": false} {
		if err := Serve(ended, "unix://"+filepath.Join(dir, name), nil); (err == nil) != serves {
			t.Errorf("%s: got %v, but serves should be %v", name, err, serves)
		}
	}
}
