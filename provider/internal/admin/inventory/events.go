package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// eventLog holds the host's warnings that nothing has taken back, by object and oldest first.
type eventLog struct {
	warnings map[types.UID][]*corev1.Event
	now      time.Time
}

func (i *Inventory) readEvents(ctx context.Context) (*eventLog, error) {
	if i.events != nil {
		return i.events, nil
	}
	var all []*corev1.Event
	for _, fields := range []string{"type=" + corev1.EventTypeWarning, "type=" + corev1.EventTypeNormal + ",source=" + marks.Manager} {
		events, err := listAllowed(i.access, eventsResource, func(namespace string) ([]*corev1.Event, error) {
			return List[*corev1.Event](ctx, i.host.Core.CoreV1().Events(namespace).List, fields)
		})
		if err != nil && !i.GoesWithout(eventsResource, err) {
			return nil, fmt.Errorf("listing events on the host: %w", err)
		}
		all = append(all, events...)
	}
	i.events = newEventLog(all, i.host.Now())
	return i.events, nil
}

// takenBackBy returns the reason of the warnings that a normal event of farnode's ends.
func takenBackBy(normal *corev1.Event) string {
	if normal.Reason == translate.ChangeSettled {
		return translate.ChangeRefused
	}
	return normal.Reason
}

func newEventLog(events []*corev1.Event, now time.Time) *eventLog {
	// Within a second the name decides, which ends in the time.
	slices.SortStableFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(lastSeen(a).Compare(lastSeen(b)), cmp.Compare(a.Name, b.Name))
	})
	log := &eventLog{warnings: map[types.UID][]*corev1.Event{}, now: now}
	for _, event := range events {
		uid, isNormal := event.InvolvedObject.UID, event.Type == corev1.EventTypeNormal
		log.warnings[uid] = slices.DeleteFunc(log.warnings[uid], func(earlier *corev1.Event) bool {
			if isNormal {
				return isFarnodes(earlier) && earlier.Reason == takenBackBy(event)
			}
			return earlier.Reason == event.Reason && earlier.Source == event.Source
		})
		if !isNormal {
			log.warnings[uid] = append(log.warnings[uid], event)
		}
	}
	return log
}

func lastSeen(event *corev1.Event) time.Time {
	return cmp.Or(event.LastTimestamp, event.CreationTimestamp).Time
}

func isFarnodes(event *corev1.Event) bool { return event.Source.Component == marks.Manager }

// isSchedulers holds for the remote's scheduler and for the host's, which says of every forwarded pod that no node fits.
// Where that matters, the pod's status says it too.
func isSchedulers(event *corev1.Event) bool { return event.Reason == "FailedScheduling" }

// newest returns an object's last warning of those that count, or nil.
func (l *eventLog) newest(uid types.UID, counts func(*corev1.Event) bool) *corev1.Event {
	for _, event := range slices.Backward(l.warnings[uid]) {
		if counts(event) {
			return event
		}
	}
	return nil
}

// causeOfEvent takes nil.
func causeOfEvent(event *corev1.Event) Cause {
	if event == nil {
		return Cause{}
	}
	return Cause{event.Reason, event.Message, blocked}
}

// dated is for a warning that may no longer hold. It takes nil.
func (l *eventLog) dated(event *corev1.Event) Cause {
	if event == nil {
		return Cause{}
	}
	return Cause{event.Reason, fmt.Sprintf("%s (%s ago)", event.Message, duration.HumanDuration(max(0, l.now.Sub(lastSeen(event))))), past}
}

// Warning is an event of farnode's about something other than the work that is listed, such as a Node, a Service or a claim.
type Warning struct {
	Kind      string      `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	Node      string      `json:"node"`
	LastSeen  metav1.Time `json:"lastSeen"`
	Cause
}

// Warnings leaves out the kinds that have been listed. It is the newest first.
func (i *Inventory) Warnings(ctx context.Context) (found []Warning, err error) {
	log, err := i.readEvents(ctx)
	if err != nil {
		return nil, err
	}
	for _, events := range log.warnings {
		for _, e := range events {
			if about := e.InvolvedObject; isFarnodes(e) && !i.hasListed(about.Kind, about.Namespace) {
				found = append(found, Warning{about.Kind, about.Namespace, about.Name, e.Source.Host, metav1.NewTime(lastSeen(e)), causeOfEvent(e)})
			}
		}
	}
	slices.SortFunc(found, func(a, b Warning) int {
		return cmp.Or(b.LastSeen.Compare(a.LastSeen.Time), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Reason, b.Reason))
	})
	return found, nil
}

// WhyNotRunning says why one of the host's own pods does not run as it should.
func (i *Inventory) WhyNotRunning(ctx context.Context, pod *corev1.Pod) (Cause, error) {
	log, err := i.readEvents(ctx)
	if err != nil {
		return Cause{}, err
	}
	return log.withRecentPast(pod, causeOfPod(pod)), nil
}
