package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

// The sandbox stands in for the steps before this heading, which make the clusters, the operator and the image.
const firstTutorialStep = "\n## 4. Join the remote to the host\n"

// Like the other tests of real Ray, this one has the machine to itself.
func TestTheTutorialLeadsToARayJobOnASecondCluster(t *testing.T) {
	host, east := box.PrivateCluster(t, "host"), box.Cluster(t, "east")
	east.NeedKubeRay(t)
	host.LoadFarnodeImage(t, firstRelease)
	env := tutorialEnv(t, host, east)

	var printed []byte
	for _, block := range tutorialBlocks(t) {
		language, text := block[1], block[2]
		if language == "text" {
			checkTutorialOutput(t, text, string(printed))
			continue
		}
		began := time.Now()
		command := exec.CommandContext(t.Context(), "sh", "-euc", text)
		command.Dir, command.Env = t.TempDir(), env
		var err error
		if printed, err = command.CombinedOutput(); err != nil {
			t.Fatalf("%s\n%v:\n%s", text, err, printed)
		}
		t.Logf("after %s:\n%s", time.Since(began).Round(time.Second), printed)
	}
}

// tutorialBlocks returns the page's sh and text blocks, each as its whole match, its language and its text.
// The sandbox reaches no registry, so its own images take the place of the public ones.
func tutorialBlocks(t *testing.T) [][]string {
	t.Helper()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	_, steps, _ := strings.Cut(string(page), firstTutorialStep)
	steps = strings.NewReplacer("busybox:1.37", sandbox.BusyboxImage, "rayproject/ray:2.54.0", sandbox.RayImage).Replace(steps)
	blocks := regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$").FindAllStringSubmatch(steps, -1)
	if len(blocks) == 0 {
		t.Fatalf("the tutorial has no commands after the heading %q", firstTutorialStep)
	}
	return blocks
}

// tutorialEnv returns the environment that a reader has after the first three steps.
func tutorialEnv(t *testing.T, host, east *sandbox.Cluster) []string {
	t.Helper()
	dir, kubectl := t.TempDir(), host.KubectlCommand(t.Context())
	for name, program := range map[string]string{"farnode": box.FarnodeBinary(t), "kubectl": kubectl.Path} {
		if err := os.Symlink(program, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	// The remote's file comes first, so that its context is the current one until the tutorial changes that, as after kind.
	// kubectl writes that change to the first file, which must therefore not be the one that other tests read.
	eastKubeconfig := east.User(t, "tutorial-reader", "system:masters").Kubeconfig
	return append(slices.Clip(kubectl.Env),
		"PATH="+dir+string(filepath.ListSeparator)+os.Getenv("PATH"),
		"KUBECONFIG="+eastKubeconfig+string(filepath.ListSeparator)+host.Kubeconfig,
		"EAST_SERVER="+east.Server,
		"FARNODE_IMAGE="+sandbox.FarnodeImage+":"+firstRelease,
	)
}

// checkTutorialOutput wants each line that the page shows to be a whole line of what was printed.
// Three dots stand for any text, and the width of a gap does not matter.
func checkTutorialOutput(t *testing.T, shown, printed string) {
	t.Helper()
	for line := range strings.Lines(shown) {
		pattern := strings.Join(strings.Fields(regexp.QuoteMeta(line)), " +")
		pattern = strings.ReplaceAll(pattern, regexp.QuoteMeta("..."), ".*")
		if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(printed) {
			t.Errorf("the tutorial shows %q, but its commands print:\n%s", line, printed)
		}
	}
}
