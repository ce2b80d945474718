package sandbox

import (
	"fmt"
	"io"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// BusyboxImage is on every real node.
const BusyboxImage = "sandbox.local/busybox:1"

// LoadImage puts an image on the cluster's node: busybox, with the content of dir on top.
// The image's default command is the one given.
func (c *Cluster) LoadImage(t T, name, dir string, command ...string) {
	t.Helper()
	c.needNode(t)
	layer, err := image.NewLayer(filepath.Join(c.sandbox.tempDir(t), "layer.tar"), func(b *image.Builder) { b.Tree(dir, "/") })
	check(t, err)
	check(t, c.load(image.Image{Name: name, Layers: []image.Layer{c.sandbox.busybox, layer}, Command: command}))
}

// LoadCondaImage puts an image on the cluster's node that has these conda-forge packages in /opt/env,
// and bash and wget. The image is cached, and is loaded once per cluster and name.
func (c *Cluster) LoadCondaImage(t T, name string, packages ...string) {
	t.Helper()
	c.needNode(t)
	check(t, c.loadConda(name, packages))
}

// loadProgram loads an image of one program. A sandbox that is being reused gets it afresh.
func (c *Cluster) loadProgram(t T, img image.Image, build func() (string, error)) {
	t.Helper()
	c.needNode(t)
	check(t, c.provide(img.Name, func() error {
		program, err := build()
		if err != nil {
			return err
		}
		file := filepath.Join(c.sandbox.tempDir(t), "layer.tar")
		layer, err := image.NewLayer(file, func(b *image.Builder) { b.Program(program, img.Command[0]) })
		if err != nil {
			return err
		}
		img.Layers = append(img.Layers, layer)
		return c.load(img)
	}))
}

func (c *Cluster) loadConda(name string, packages []string) error {
	builds := []func() (image.Layer, error){func() (image.Layer, error) { return condaLayer(c.sandbox.store, name, packages) }}
	if slices.Contains(packages, rayPackage) {
		builds = append(builds, func() (image.Layer, error) { return rayHomeLayer(c.path(path.Base(name) + ".tar")) })
	}
	return c.loadOnce(name, []string{"sh"}, builds...)
}

func (c *Cluster) loadOnce(name string, command []string, builds ...func() (image.Layer, error)) error {
	return c.provide(name, func() error {
		// A sandbox that is being reused may have it from an earlier run.
		if found, err := c.ctr("images", "list", "--quiet", "name=="+name).Output(); err == nil && len(found) > 0 {
			return nil
		}
		layers := []image.Layer{c.sandbox.busybox}
		for _, build := range builds {
			layer, err := build()
			if err != nil {
				return err
			}
			layers = append(layers, layer)
		}
		return programs.Announce("loading "+name+" on cluster "+c.Name, func() error {
			return c.load(image.Image{Name: name, Layers: layers, Command: command})
		})
	})
}

func condaLayer(store *programs.Store, name string, packages []string) (image.Layer, error) {
	short, _, _ := strings.Cut(path.Base(name), ":")
	file, err := store.Cached(short+"-layer-"+programs.Digest(packages...), "making "+name, func(file string) error {
		prefix, err := store.Conda(short, packages...)
		if err != nil {
			return err
		}
		// KubeRay's probes need both, and the wget of a static busybox crashes when it resolves a name.
		if err := store.System("bash", "wget"); err != nil {
			return err
		}
		_, err = image.NewLayer(file, func(b *image.Builder) {
			// An environment has its own path written into it, so it keeps that path.
			b.Tree(prefix, prefix)
			b.Symlink("/opt/env", prefix)
			b.Program("bash", "/bin/bash")
			b.Program("wget", "/usr/local/bin/wget")
		})
		return err
	})
	return image.Layer{Path: file}, err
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
