//go:build slow

package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestPodGCStopsNoPodBehindAShadow(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	shadow := r.playOperatorPod("orphaned", idleWorker)
	r.farnode.Stop()
	r.must(r.host.Client.CoreV1().Nodes().Delete(t.Context(), r.node, metav1.DeleteOptions{}))
	// The host waits for about a minute before it believes that a node has gone.
	sandbox.Within(t, 3*time.Minute, func() error {
		_, err := r.hostPod(shadow.Name)
		return wantThat(err != nil, "the shadow is still there")
	})
	r.farnode.Restart()
	r.checkRunsOn(shadow, "ShadowRestored", "runs on")
}

func TestAShadowsDeletionWaitsOutAnOutageOnlyIfAPersonDidIt(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.playOperatorPod("forced", idleWorker)
	cleaned := r.playOperatorPod("cleaned", idleWorker)
	r.link.Refuse()
	r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
	r.kubectl("delete", "pod", "forced", "--force")
	r.awaitEvent("forced", "RemoteUnreachable", `the deletion of its pod "forced" waits`)
	r.deletePods("cleaned")
	r.link.Mend()
	awaitGone(r, r.remotePod, "forced")
	r.checkRunsOn(cleaned, "DeletionIgnored", "runs on")
}
