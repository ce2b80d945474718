package e2e

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

func TestABorrowedNamespaceThatIsDeletedIsLetGoAndNamed(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{otherRights: true})
	r.create("runs", untilStopped)
	r.applyJobWith("job", "terminationGracePeriodSeconds: 1, nodeSelector: {farnode.dev/cluster: $NODE}")
	r.playJob("job", "Running")
	r.awaitJob("job", "Running")
	r.awaitPhase("runs", corev1.PodRunning)
	release := r.holdRemoteRole()
	r.deleteRemoteNamespace()

	r.runNow("the finalizers are lifted while the Role is there", func(r *rig) { r.awaitJobLetGo("job") })
	release()
	r.runNow("the namespace goes", func(r *rig) { r.awaitRemoteNamespaceGone() })
	r.runNow("the work is lost, and says why", func(r *rig) {
		for _, name := range []string{"job", "runs"} {
			r.awaitEvent(name, "Lost", `namespace "`+r.remoteNamespace+`" was deleted`)
		}
		r.awaitLost("runs")
	})
	r.runNow("the node and new work tell it from an outage", func(r *rig) {
		r.equal("the reason", r.awaitCondition("RemoteReachable", corev1.ConditionFalse).Reason, "NamespaceDeleted")
		r.checkHas("the condition", r.awaitCondition("RemoteNamespaceReady", corev1.ConditionFalse).Message, r.remoteNamespace)
		r.create("new", "true")
		r.awaitEvent("new", "NamespaceDeleted", "deleted namespace")
	})
}

// holdRemoteRole keeps a pod in the remote namespace, and so all else there, however slow the machine is.
func (r *rig) holdRemoteRole() (release func()) {
	r.Helper()
	r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: Pod, metadata: {name: holder, finalizers: [example.com/hold]},
  spec: {schedulerName: nobody, terminationGracePeriodSeconds: 1, containers: [{name: main, image: none}]}}`)
	release = func() {
		_, _ = r.remote.Client.CoreV1().Pods(r.remoteNamespace).
			Patch(context.Background(), "holder", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	}
	r.Cleanup(release)
	return release
}

func (r *rig) deleteRemoteNamespace() {
	r.Helper()
	r.must(r.remote.Client.CoreV1().Namespaces().Delete(r.Context(), r.remoteNamespace, metav1.DeleteOptions{}))
}

func (r *rig) awaitRemoteNamespaceGone() {
	r.Helper()
	awaitGone(r, func(name string) (*corev1.Namespace, error) {
		return r.remote.Client.CoreV1().Namespaces().Get(r.Context(), name, metav1.GetOptions{})
	}, r.remoteNamespace)
}

func (r *rig) awaitJobLetGo(name string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		job, err := r.remoteJob(name)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		return wantThat(err != nil || !slices.Contains(job.GetFinalizers(), "farnode.dev/result"), "farnode still holds the copy of %s", name)
	})
}
