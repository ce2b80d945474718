package e2e

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// The release that make dist builds, and the one that go install does.
const firstRelease, nextRelease = "v0.1.0", "v0.2.0"

func TestReleasedBinariesKnowTheirVersionAndForwardAPodOutsideTheCheckout(t *testing.T) {
	parallel(t)
	unpacked, _ := box.Dist(t, firstRelease)
	for version, binary := range map[string]string{
		firstRelease: filepath.Join(unpacked, "farnode"), nextRelease: box.GoInstall(t, nextRelease),
	} {
		r := newRig(t, setup{before: func(_ *rig, o *sandbox.FarnodeOptions) { o.Binary, o.Dir = binary, t.TempDir() }})
		r.equal("the version", r.shell(binary).do("version"), "farnode "+version+"\n")
		r.create("hello", "echo hello")
		r.awaitCopy("hello")
		if box.HasNodes() {
			r.awaitPhase("hello", corev1.PodSucceeded)
			r.equal("the logs", r.kubectl("logs", "hello"), "hello\n")
		}
	}
}
