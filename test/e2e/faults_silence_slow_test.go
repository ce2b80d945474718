//go:build slow

package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// silenceBound is the minute in which a silent watch is replaced, and as much again for a busy machine.
const silenceBound = 2 * time.Minute

func (r *rig) silence(link *sandbox.Link, resource string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		return wantThat(link.Silence(func(o sandbox.Object) bool { return o.Resource == resource }) > 0, "farnode watches no %s", resource)
	})
}

// awaitAfterSilence waits until get returns a text.
func (r *rig) awaitAfterSilence(want string, get func() string) {
	r.Helper()
	began := time.Now()
	sandbox.Within(r, silenceBound, func() error {
		got := get()
		return wantThat(strings.Contains(got, want), "got %q, want %q", got, want)
	})
	r.Logf("it came after %.1f s", time.Since(began).Seconds())
}

func TestEverySilentWatchIsReplacedWithinAMinute(t *testing.T) {
	parallel(t)
	var hostLink *sandbox.Link
	r := newRig(t, setup{before: linkToHost(&hostLink)})
	r.run("of a Secret on the host", func(r *rig) {
		r.copySecret("rotated")
		r.silence(hostLink, "secrets")
		r.apply(secretManifest("rotated", "", "word: new"))
		r.awaitAfterSilence("word=new", func() string { return secretCopiesOf(r, "rotated") })
	})
	r.run("of the host's Services", func(r *rig) {
		r.copyService("moved")
		r.silence(hostLink, "services")
		r.kubectl("patch", "service/moved", "--type=merge", "-p", `{"spec": {"ports": [{"port": 80, "name": "renamed"}]}}`)
		r.awaitAfterSilence("renamed", func() string {
			copied, _ := remoteService(r)("moved")
			return copied.String()
		})
	})
	r.run("of the remote's quotas", func(r *rig) {
		r.silence(r.link, "resourcequotas")
		r.setRemoteQuota("pods: 77")
		r.awaitAfterSilence("77", func() string {
			node, err := r.hostNode()
			r.must(err)
			return node.Status.Capacity.Pods().String()
		})
	})
	r.run("of the remote's events", func(r *rig) {
		parityPod{spec: parityIdle}.create(r, "told")
		copied := r.awaitCopy("told")
		r.silence(r.link, "events")
		_, err := r.remote.Client.CoreV1().Events(r.remoteNamespace).Create(r.Context(), &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "told.1"}, Reason: "Unheard", Type: corev1.EventTypeNormal,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: copied.Namespace, Name: copied.Name, UID: copied.UID},
		}, metav1.CreateOptions{})
		r.must(err)
		r.awaitAfterSilence("Unheard", func() string {
			events, _ := r.host.Client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "reason=Unheard"})
			return events.String()
		})
	})
}
