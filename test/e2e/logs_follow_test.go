package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const keptHasGap = "[farnode: lines may be missing here; the remote no longer had them]\n"

// printOnRequest prints each file that appears in /tmp. One named fill stands for over 10 MiB, at which a kubelet rotates a log.
const printOnRequest = `cd /tmp; echo first; while :; do
  for name in *; do
    [ "$name" = fill ] && yes $(head -c 16000 /dev/zero | tr '\0' x) | head -n 660
    [ -e "$name" ] && rm "$name" && echo "$name"
  done
  sleep 0.3
done`

func (r *rig) havePrinted(pod, word string) {
	r.Helper()
	r.remoteKubectl("exec", pod, "--", "touch", "/tmp/"+word)
}

// rotateLog returns when the remote has a new file for the log.
func (r *rig) rotateLog(pod, lastLine string) {
	r.Helper()
	r.havePrinted(pod, "fill")
	sandbox.Eventually(r, func() error {
		got := r.remote.TryKubectl(r, "", "logs", "--namespace", r.remoteNamespace, pod, "--limit-bytes=100")
		return wantThat(got.ExitCode == 0 && !strings.Contains(got.Stdout, lastLine), "the log begins with %q", got.Stdout)
	})
}

func (r *rig) followRequests(pod string) int {
	r.Helper()
	return len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == r.remoteUser.Name && e.Object.Name == pod && strings.Contains(e.URI, "follow=true")
	}))
}

// checkAnEvictionsEventStartsAFollower writes the event itself, since a kubelet takes a minute or more to notice a full volume.
func checkAnEvictionsEventStartsAFollower(r *rig) {
	r.create("pressed", "echo first; "+untilStopped)
	r.awaitPhase("pressed", corev1.PodRunning)
	r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: pressed}, type: Warning, reason: Evicted,
  involvedObject: {apiVersion: v1, kind: Pod, namespace: %s, name: pressed, uid: %s}}`, r.remoteNamespace, r.awaitCopy("pressed").UID))
	r.awaitKeptLog("first\n"+keptIsUnended, "pressed")
}

func TestLogsAreFollowedUpToTheBoundOfANodeAndThroughRotation(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	dir := t.TempDir()
	withBound := func(followers int) string {
		return fmt.Sprintf("logs: {keep: {dir: %q, perContainer: 64Ki}, followersPerNode: %d}\n", dir, followers)
	}
	r := newRig(t, setup{config: withBound(1)})
	r.refuseLogsForOnlyKept()
	awaitEnding := func(r *rig, pod, ending string) {
		r.Helper()
		r.awaitLogs(func(log string) bool { return strings.HasSuffix(log, ending+keptIsUnended) }, pod, "--limit-bytes="+onlyKept)
	}
	var followed *corev1.Pod
	r.runSteps(
		step{"past the bound a log is polled", func(r *rig) {
			followed = r.create("followed", printOnRequest)
			awaitEnding(r, "followed", "first\n")
			r.awaitSeries(`farnode_log_followers 1`)
			r.create("polled", printOnRequest)
			awaitEnding(r, "polled", "first\n")
			r.havePrinted("polled", "second")
			r.awaitKeptLog("first\nsecond\n"+keptIsUnended, "polled")
			r.awaitSeries(`farnode_log_readers 2`, `farnode_log_followers 1`, `farnode_log_polls_total [1-9].*`)
			r.equal("followers of the second log", r.followRequests("polled"), 0)
		}},
		step{"a reload that raises the bound cuts no follower", func(r *rig) {
			before := r.followRequests("followed")
			r.reconfigure(withBound(2))
			r.awaitSeries(`farnode_log_followers 2`)
			r.equal("new followers of the first log", r.followRequests("followed")-before, 0)
		}},
		step{"a follower goes on in the next file", func(r *rig) {
			r.rotateLog("followed", "first\n")
			r.havePrinted("followed", "rotated")
			awaitEnding(r, "followed", "rotated\n")
			r.awaitSeries(`farnode_log_gaps_total{sink="keep"} 0`)
		}},
		step{"what was rotated while farnode was down is a gap, and a deleted pod's log goes", func(r *rig) {
			r.equal("farnode's exit code", r.farnode.Stop(), 0)
			r.rotateLog("polled", "first\n")
			r.havePrinted("polled", "late")
			r.kubectl("delete", "pod", "followed", "--force")
			r.farnode.Restart()
			r.awaitLogs(func(log string) bool {
				hasMark := strings.Contains(log, "second\n"+keptHasGap) || strings.HasPrefix(log, keptIsCut)
				return hasMark && strings.HasSuffix(log, "late\n"+keptIsUnended)
			}, "polled", "--limit-bytes="+onlyKept)
			r.awaitSeries(`farnode_log_gaps_total{sink="keep"} 1`)
			sandbox.Eventually(r, func() error { return wantThat(keptFilesOf(dir, followed) == 0, "its log is still on disk") })
		}},
	)
}
