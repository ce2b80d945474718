package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// FarnodeImage is the name, without a tag, under which tests build the Dockerfile.
const FarnodeImage = "sandbox.local/farnode"

// Helm returns the path of helm.
func (s *Sandbox) Helm(t T) string {
	t.Helper()
	path, err := helm(s.store)
	check(t, err)
	return path
}

// Chart returns the directory of the checkout's Helm chart.
func (s *Sandbox) Chart() string { return filepath.Join(s.store.Repository, "manifests/helm/farnode") }

func helm(store *programs.Store) (string, error) {
	prefix, err := store.Conda("helm", "kubernetes-helm=4.2.0")
	return filepath.Join(prefix, "bin/helm"), err
}

// A script runs commands in turn until one fails.
type script struct {
	env []string
	err error
}

func (s *script) run(dir, name string, args ...string) string {
	if s.err != nil {
		return ""
	}
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), s.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// buildOnce makes one artifact of a release, in a directory outside the checkout, and returns that.
func (s *Sandbox) buildOnce(t T, name string, steps func(sh *script, dir string)) string {
	t.Helper()
	dir, err := s.releases.do(name, func() (string, error) {
		dir := filepath.Join(s.Dir(), name)
		sh := &script{env: []string{"CGO_ENABLED=0", "GOWORK=off"}, err: os.Mkdir(dir, 0o755)}
		return dir, programs.Announce("making "+name, func() error {
			steps(sh, dir)
			return sh.err
		})
	})
	check(t, err)
	return dir
}

// Dist runs make dist for this machine, checks the checksums, and returns the unpacked archive and the chart's.
func (s *Sandbox) Dist(t T, version string) (unpacked, chart string) {
	t.Helper()
	name := "farnode-" + version + "-" + runtime.GOOS + "-" + runtime.GOARCH
	dir := s.buildOnce(t, "dist-"+version, func(sh *script, dir string) {
		sh.run(s.store.Repository, "make", "dist", "VERSION="+version,
			"IMAGE="+FarnodeImage, "DIST="+dir, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		sh.run(dir, "sha256sum", "--check", "--strict", "SHA256SUMS")
		sh.run(dir, "tar", "-xzf", name+".tar.gz")
	})
	return filepath.Join(dir, name), filepath.Join(dir, "farnode-"+strings.TrimPrefix(version, "v")+".tgz")
}

// GoInstall clones the checkout's last commit from a git URL, tags it, and returns what go install makes of it.
func (s *Sandbox) GoInstall(t T, version string) string {
	t.Helper()
	return filepath.Join(s.buildOnce(t, "go-install-"+version, func(sh *script, dir string) {
		clone := filepath.Join(dir, "clone")
		sh.run(dir, "git", "-c", "safe.directory=*", "clone", "--quiet", "--no-tags", "--depth=1", "file://"+s.store.Repository, clone)
		sh.run(clone, "git", "tag", version)
		sh.env = append(sh.env, "GOBIN="+dir)
		// This is Go's default, which a user's settings may have turned off.
		sh.run(clone, "go", "install", "-buildvcs=auto", "./cmd/farnode")
		sh.run(dir, "rm", "-rf", clone)
	}), "farnode")
}

// LoadFarnodeImage builds the Dockerfile with buildah, and puts FarnodeImage:version on the cluster's node.
// No registry is used: the image to build in is busybox with CA roots, and this machine's Go and its caches are mounted.
func (c *Cluster) LoadFarnodeImage(t T, version string) {
	t.Helper()
	c.needNode(t)
	s, name := c.sandbox, FarnodeImage+":"+version
	check(t, errors.Join(s.store.System("buildah"), s.store.DownloadFarnode()))
	dir := s.buildOnce(t, "image-"+version, func(sh *script, dir string) {
		buildah := func(args ...string) string {
			return sh.run(s.store.Repository, "buildah",
				append([]string{"--storage-driver=vfs", "--root=" + dir + "/root", "--runroot=" + dir + "/run"}, args...)...)
		}
		sh.env = append(sh.env, "TMPDIR="+dir)
		const roots = "/etc/ssl/certs/ca-certificates.crt"
		base := buildah("from", "scratch")
		buildah("add", base, s.busybox.Path, "/")
		buildah("copy", base, roots, roots)
		build := []string{"build", "--isolation=chroot", "--pull-never",
			"--build-arg=BUILD_IMAGE=localhost/go", "--build-arg=VERSION=" + version, "--tag=" + name}
		settings := []string{"config", "--env=GOPROXY=off", "--env=PATH=/bin:" + sh.run("", "go", "env", "GOROOT") + "/bin"}
		for _, key := range []string{"GOROOT", "GOMODCACHE", "GOCACHE", "GOFLAGS"} {
			value := sh.run("", "go", "env", key)
			settings = append(settings, "--env="+key+"="+value)
			if key != "GOFLAGS" {
				build = append(build, "--volume="+value+":"+value)
			}
		}
		buildah(append(settings, base)...)
		buildah("commit", base, "localhost/go")
		buildah(append(build, ".")...)
		buildah("push", name, "docker-archive:"+dir+"/image.tar:"+name)
	})
	if out, err := c.ctr("images", "import", filepath.Join(dir, "image.tar")).CombinedOutput(); err != nil {
		t.Fatalf("loading %s on cluster %q: %v: %s", name, c.Name, err, out)
	}
}
