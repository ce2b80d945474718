package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// playEvent writes an event on the remote, as an operator would. Its name, reason and message are all text.
func (r *rig) playEvent(about metav1.Object, text string, count int) {
	r.Helper()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: about.GetName() + "." + text},
		InvolvedObject: corev1.ObjectReference{Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID()},
		Type:           corev1.EventTypeWarning, Reason: text, Message: text,
		Count: int32(count), Source: corev1.EventSource{Component: "operator"},
	}
	// An update creates an event that does not exist.
	_, err := r.remote.Client.CoreV1().Events(r.remoteNamespace).Update(r.Context(), event, metav1.UpdateOptions{})
	r.must(err)
}

// mirroredEvents returns the host's events from one component of the remote, as sorted "Kind/name reason*count".
func (r *rig) mirroredEvents(component string) (found []string) {
	r.Helper()
	list, err := r.host.Client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "source=" + component})
	r.must(err)
	for _, e := range list.Items {
		if e.Source.Host == r.node {
			found = append(found, fmt.Sprintf("%s/%s %s*%d", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Count))
		}
	}
	slices.Sort(found)
	return found
}

func (r *rig) checkMirroredEvents(component string, want ...string) func() error {
	return func() error {
		got := r.mirroredEvents(component)
		return wantThat(slices.Equal(got, want), "the host has the events %q of %s, want %q", got, component, want)
	}
}

func TestTheRemotesEventsShowOnceOnTheHost(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{})
	r.create("runs", untilStopped)
	r.create("stuck", "true", needingDevices("example.com/none", 1))
	r.playOperatorPod("worker", "{schedulerName: nobody, containers: [{name: main, image: none}]}")
	job, worker := routingKind{r, sandbox.TFJob}.awaitForwarded("worker"), r.awaitCopy("worker")

	// Neither somebody else's pod nor an earlier one of the same name is the host's business.
	earlier := r.awaitCopy("runs")
	earlier.UID = "earlier"
	r.playEvent(earlier, "stale", 1)
	r.playEvent(r.remote.Apply(t, r.remoteNamespace, routingPod("stranger", ""))[0], "private", 1)
	r.playEvent(job, "once", 1)
	r.playEvent(job, "again", 1)
	r.playEvent(worker, "shadowed", 1)
	sandbox.Eventually(t, r.checkMirroredEvents("operator", "Pod/worker shadowed*1", "TFJob/worker again*1", "TFJob/worker once*1"))
	r.playEvent(job, "again", 2)
	sandbox.Eventually(t, r.checkMirroredEvents("operator", "Pod/worker shadowed*1", "TFJob/worker again*2", "TFJob/worker once*1"))

	kubelets := func() error {
		// A busy kubelet has more to say.
		got := strings.Join(r.mirroredEvents("kubelet"), ",")
		return wantThat(strings.Count(got, "Pod/runs Pulled*1") == 1 &&
			strings.Count(got, "Pod/runs Started*1") == 1, "the kubelet's events are %s", got)
	}
	sandbox.Eventually(t, kubelets)
	// The scheduler writes the newer of the two formats.
	r.awaitEvent("stuck", "FailedScheduling", "Insufficient example.com/none")
	r.awaitDescription("runs", "Successfully assigned "+r.remoteNamespace+"/runs to "+r.remote.Node)

	r.farnode.Stop()
	r.playEvent(job, "again", 3)
	r.playEvent(worker, "missed", 1)
	r.farnode.Restart()
	operators := r.checkMirroredEvents("operator", "Pod/worker missed*1",
		"Pod/worker shadowed*1", "TFJob/worker again*3", "TFJob/worker once*1")
	sandbox.Eventually(t, operators)
	// A mirror that has not found an object yet looks again after a second.
	sandbox.Consistently(t, 2*time.Second, func() error { return errors.Join(operators(), kubelets()) })
}

func (r *rig) awaitDescription(pod, text string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := r.kubectl("describe", "pod", pod)
		return wantThat(strings.Contains(got, text), "kubectl describe lacks %q:\n%s", text, got)
	})
}

func TestAFloodOfEventsIsRationedAndSilencesNoOtherPod(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.create("loud", "true", unschedulable)
	r.create("quiet", "true", unschedulable)
	loud, quiet, began := r.awaitCopy("loud"), r.awaitCopy("quiet"), time.Now()
	for i := range 150 {
		r.playEvent(loud, fmt.Sprint("noise-", i), 1)
	}
	r.playEvent(loud, "last", 1)
	r.playEvent(quiet, "heard", 1)
	r.awaitEvent("quiet", "heard", "")
	r.awaitEvent("loud", "last", "")
	const burst, every = 30, 5 * time.Second
	if shown, limit := len(r.mirroredEvents("operator"))-1, burst+int(time.Since(began)/every); shown > limit {
		t.Errorf("the host has %d events of one pod, and may have %d by now", shown, limit)
	}
}
