package events

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

// The host's scheduler gives most forwarded pods a FailedScheduling event, as it does a pod whose selector has a typo.
// The event with which the remote's scheduler places the copy is mirrored anyway, so it answers that one at no cost.

// maxNamePrefix leaves room for the rest of an event's name.
const maxNamePrefix = 220

func placesCopy(event *corev1.Event, subject Object) bool {
	pod, isPod := subject.(*corev1.Pod)
	return isPod && !marks.IsShadow(pod) && event.Reason == "Scheduled" && event.Type == corev1.EventTypeNormal
}

// sayAllIsWell also puts the event after the host scheduler's, however late that is written.
func sayAllIsWell(event *corev1.Event, remoteUID types.UID) {
	event.Message = fmt.Sprintf("%s on remote %q. All is well: the host's own scheduler cannot place a pod there, "+
		"so its FailedScheduling event is expected", event.Message, event.Source.Host)
	// kubectl get sorts by name. The scheduler's is the pod's, a dot and hex digits.
	name := event.InvolvedObject.Name
	event.Name = strings.TrimRight(name[:min(len(name), maxNamePrefix)], ".-") + ".scheduled-" + marks.Digest(16, string(remoteUID))
	// kubectl events sorts by time. The scheduler's has microseconds, and this one was cut to whole seconds.
	event.LastTimestamp = metav1.NewTime(event.LastTimestamp.Add(time.Second))
}
