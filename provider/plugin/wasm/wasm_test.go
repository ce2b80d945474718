package wasm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/farnode/farnode/provider/plugin"
)

type chatty struct{}

func (chatty) Name() string { return "chatty" }

func (chatty) Copy(context.Context, *plugin.CopyRequest) error {
	_, err := fmt.Print("hello")
	return err
}

// redirect puts a file with some content in the place of a standard stream, and returns its path.
func redirect(t *testing.T, stream **os.File, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stream")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	before := *stream
	*stream = file
	t.Cleanup(func() {
		*stream = before
		_ = file.Close()
	})
	return path
}

func TestWhatAPluginPrintsStaysOutOfItsAnswer(t *testing.T) {
	redirect(t, &os.Stdin, `{"version":"farnode.dev/plugin/v1","call":"copy"}`)
	wants := map[string]string{
		redirect(t, &os.Stdout, ""): `{"version":"farnode.dev/plugin/v1","object":{}}`,
		redirect(t, &os.Stderr, ""): "hello",
	}
	Main(chatty{})
	for path, want := range wants {
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
