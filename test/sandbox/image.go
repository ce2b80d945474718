package sandbox

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/image"
)

// BusyboxImage is on every real node.
const BusyboxImage = "sandbox.local/busybox:1"

// LoadImage puts an image on the cluster's node: busybox, with the content of dir on top.
// The image's default command is the one given.
func (c *Cluster) LoadImage(t T, name, dir string, command ...string) {
	t.Helper()
	c.needNode(t)
	layer, err := image.Pack(dir, filepath.Join(c.sandbox.tempDir(t), "layer.tar"))
	check(t, err)
	check(t, c.load(image.Image{Name: name, Layers: []image.Layer{c.sandbox.busybox, layer}, Command: command}))
}

func (c *Cluster) needNode(t T) {
	t.Helper()
	c.sandbox.NeedNodes(t)
	if c.Node == "" {
		t.Fatalf("cluster %q was started without a node", c.Name)
	}
}

func (c *Cluster) load(img image.Image) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(img.Export(writer)) }()
	cmd := c.ctr("images", "import", "-")
	cmd.Stdin = reader
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("loading %s on cluster %q: %w: %s", img.Name, c.Name, err, out)
	}
	return nil
}

func (c *Cluster) ctr(args ...string) *exec.Cmd {
	return exec.Command("ctr", append([]string{"--address", c.path("containerd.sock"), "--namespace", "k8s.io"}, args...)...)
}
