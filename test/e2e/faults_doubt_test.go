package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/sandbox"
)

// These are the cases in which the clusters' present state does not show whether a job has run, or how it ended.

func (r *rig) removeCopyOfJob(name string) {
	r.Helper()
	r.remoteKubectl("patch", "tfjob", name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	r.remoteKubectl("delete", "tfjob", name)
}

// forgetHistory has the remote answer as one does that has restarted since, to a watch of the past of one name.
func (r *rig) forgetHistory() {
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "watch" && e.Object.Resource == "tfjobs" && e.Object.Name != "" {
			e.Answer(http.StatusGone)
		}
	})
}

func TestAJobWhoseCopyCameAndWentUnseenIsNeverRunAgain(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	crash := func(name string, arrives bool, meanwhile func()) {
		r.crashAsJobIsCreated(name, arrives)
		meanwhile()
		r.farnode.Restart()
	}

	crash("removed", true, func() { r.removeCopyOfJob("removed") })
	r.awaitJob("removed", "Failed/Lost")

	crash("ended", true, func() {
		r.playJob("ended", "Succeeded")
		r.removeCopyOfJob("ended")
	})
	r.awaitJob("ended", "Succeeded")

	t.Log("without the remote's history, its operator's events tell")
	crash("traced", true, func() {
		r.remote.Apply(t, r.remoteNamespace, `{apiVersion: v1, kind: Event, metadata: {name: traced.1}, reason: SuccessfulCreatePod,
  involvedObject: {kind: TFJob, name: traced, namespace: `+r.remoteNamespace+`}}`)
		r.removeCopyOfJob("traced")
		r.forgetHistory()
	})
	r.awaitJob("traced", "Failed/Lost")
	r.awaitEvent("traced", "Lost", "whether one ran is not known")

	crash("unsent", false, r.forgetHistory)
	r.playJob("unsent", "Succeeded")
	r.awaitJob("unsent", "Succeeded")
	r.equal("copies made", r.creations(""), 4)
}

func TestACreateThatArrivesLateStartsNothing(t *testing.T) {
	parallel(t)
	playedRig(t, setup{}).checkALateCreateStartsNothing()
}

func (r *rig) checkALateCreateStartsNothing() {
	var delayed atomic.Pointer[[]byte]
	r.link.Hook(func(e *sandbox.Exchange) {
		if isCreateOfJob(e, "job") && delayed.CompareAndSwap(nil, &e.Body) {
			e.Answer(http.StatusGatewayTimeout)
		}
	})
	r.createJob("job")
	r.playJob("job", "Succeeded")
	r.awaitJob("job", "Succeeded")
	// As a TTL would. The marker's end shows that farnode has had the time to let the copy go.
	r.remoteKubectl("delete", "tfjob/job", "--wait=false")
	r.createJob("marker")
	r.playJob("marker", "Succeeded")
	r.awaitJob("marker", "Succeeded")

	r.farnode.Kill()
	late := &unstructured.Unstructured{}
	r.must(late.UnmarshalJSON(*delayed.Load()))
	_, err := r.remote.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.remoteNamespace).Create(r.Context(), late, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		r.Errorf("the late create was not turned away: %v", err)
	}
}

func TestASuccessThatIsWrittenAfterTheDeletionIsALoss(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	for _, name := range []string{"deleted-first", "ended-first"} {
		r.createJob(name)
		r.playJob(name, "Running")
		r.awaitJob(name, "Running")
	}
	r.farnode.Kill()
	// These usually fall in one second, in which no timestamp tells their order.
	remove := func(name string) {
		r.must(r.remote.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.remoteNamespace).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	remove("deleted-first")
	r.playJob("deleted-first", "Succeeded")
	r.playJob("ended-first", "Succeeded")
	remove("ended-first")
	r.farnode.Restart()
	r.awaitJob("ended-first", "Succeeded")
	r.awaitJob("deleted-first", "Failed/Lost")
}

func TestAJobThatIsReplacedWhileItsNodeIsDownGoesToNoOtherNode(t *testing.T) {
	parallel(t)
	first := playedRig(t, setup{})
	first.createJob("job")
	routingKind{first, sandbox.TFJob}.awaitForwarded("job")
	first.farnode.Kill()

	second := playedRig(t, setup{namespace: first.namespace})
	sandbox.Eventually(t, func() error {
		job, err := second.hostJob("job")
		if err != nil {
			return err
		}
		// This is what kubectl replace sends.
		replacement := &unstructured.Unstructured{}
		text, _ := job.MarshalJSON()
		second.must(replacement.UnmarshalJSON([]byte(strings.ReplaceAll(string(text), first.node, second.node))))
		replacement.SetNamespace(first.namespace)
		replacement.SetAnnotations(nil)
		replacement.SetManagedFields(nil)
		_, err = second.host.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(first.namespace).Update(t.Context(), replacement, metav1.UpdateOptions{})
		return err
	})
	second.createJob("marker")
	second.playJob("marker", "Succeeded")
	second.awaitJob("marker", "Succeeded")
	routingKind{second, sandbox.TFJob}.checkUntouched("job")

	first.farnode.Restart()
	first.playJob("job", "Succeeded")
	first.awaitJob("job", "Succeeded")
}
