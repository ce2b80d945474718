package relays

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
)

// deadNodeTimeout is how long a relay may stay Ready with no tunnel. Its kubelet would have noticed by then, so
// its node has gone silent, and the remote would go on sending connections there for most of a minute.
const deadNodeTimeout = 4 * time.Second

// roomTimeout is how long the quota must stay full before a relay is deleted to make room.
// A quota counts a pod for a moment after it has gone, and the cache may lack one that was just made.
const roomTimeout = 3 * time.Second

// observed is one relay pod, and the tunnel to it.
type observed struct {
	*corev1.Pod
	tunnel gateway.TunnelState
}

func (o observed) works() bool { return isReady(o.Pod) && o.tunnel.Open }

// seemsOnDeadNode also says when to ask again, if it is too early to tell.
func (o observed) seemsOnDeadNode(now time.Time) (dead bool, recheck time.Duration) {
	if !isReady(o.Pod) || o.tunnel.Open || o.tunnel.Since.IsZero() {
		return false, 0
	}
	recheck = max(0, deadNodeTimeout-now.Sub(o.tunnel.Since))
	return recheck == 0, recheck
}

// changes are what brings a namespace's relays nearer to what is wanted.
type changes struct {
	create int
	remove []*corev1.Pod
}

// planChanges replaces relays that are out of date only as their successors come to work.
func planChanges(wanted int, spec string, relays []observed) changes {
	var plan changes
	var current, outdated []observed
	for _, r := range relays {
		switch {
		case r.DeletionTimestamp != nil:
		case kinds.PodOutcome(r.Pod) != kinds.Unfinished:
			plan.remove = append(plan.remove, r.Pod)
		case r.Annotations[marks.RelaySpecAnnotation] == spec:
			current = append(current, r)
		case isRunning(r.Pod):
			outdated = append(outdated, r)
		default:
			plan.remove = append(plan.remove, r.Pod)
		}
	}
	plan.create = max(0, wanted-len(current))
	plan.remove = append(plan.remove, surplus(current, wanted)...)
	plan.remove = append(plan.remove, surplus(outdated, wanted-countWorking(current))...)
	return plan
}

// makeRoom returns the outdated relay to delete for a successor that the quota refuses, or none while the last step is under way.
func makeRoom(spec string, relays []observed, now time.Time) []*corev1.Pod {
	var outdated []observed
	for _, r := range relays {
		switch {
		case r.DeletionTimestamp != nil:
			// One on a dead node never goes, and a quota stops counting it at this time.
			if now.Before(r.DeletionTimestamp.Time) {
				return nil
			}
		case r.Annotations[marks.RelaySpecAnnotation] != spec:
			outdated = append(outdated, r)
		case !r.works():
			return nil
		}
	}
	return surplus(outdated, len(outdated)-1)
}

// surplus returns all but the best few relays, in an order that every leader would pick.
func surplus(relays []observed, keep int) (pods []*corev1.Pod) {
	rank := func(r observed) string { return strconv.FormatBool(!r.works()) + r.Name }
	relays = slices.SortedFunc(slices.Values(relays), func(a, b observed) int { return cmp.Compare(rank(a), rank(b)) })
	for _, r := range relays[min(max(keep, 0), len(relays)):] {
		pods = append(pods, r.Pod)
	}
	return pods
}

func countWorking(relays []observed) (count int) {
	for _, r := range relays {
		if r.works() {
			count++
		}
	}
	return count
}

// freeNames returns the first names that no relay has. Asking twice gives the same, so a cache that is behind makes no extra relay.
func freeNames(owner marks.Owner, relays []observed, count int) (names []string) {
	for number := 0; len(names) < count; number++ {
		name := owner.RelayName(number)
		if !slices.ContainsFunc(relays, func(r observed) bool { return r.Name == name }) {
			names = append(names, name)
		}
	}
	return names
}

// status is how the relays of one namespace are.
type status struct {
	known           bool
	wanted, working int
	// anyReady says that the remote has an endpoint for its Services, and settled when its nodes will know that.
	anyReady bool
	settled  time.Time
	// problem is why a relay does not work.
	problem string
	// needsRoom says that the quota has refused a relay since fullSince, beside this number of pods.
	needsRoom bool
	fullSince time.Time
	pods      int
	// delayed says that something other than the quota keeps a missing relay from being made at once.
	delayed bool
}

// spareRoomTimeout is how long workloads wait for a further relay while one works. The quota may never have room for it.
const spareRoomTimeout = time.Minute

// checkRoom also holds workloads back from the moment that a relay is lost, since the quota may give its room away
// before the request for its successor has been answered. pods are the relays as they are now.
func (s status) checkRoom(namespace string, pods []*corev1.Pod, now time.Time) error {
	if s.needsRoom && s.working > 0 && now.Sub(s.fullSince) > spareRoomTimeout {
		return nil
	}
	if s.needsRoom {
		return fault.Wait(fault.RelayNotReady, "a relay in %q waits for room, and goes first: %s", namespace, s.problem)
	}
	missing := s.wanted
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && kinds.PodOutcome(pod) == kinds.Unfinished {
			missing--
		}
	}
	if missing > 0 && !s.delayed {
		return fault.Wait(fault.RelayNotReady, "a relay in %q is being made, and goes first", namespace)
	}
	return nil
}

// isStuck reports whether a full quota can no longer be put down to the last relay that came or went.
func (s status) isStuck(pods int, now time.Time) bool {
	return s.needsRoom && s.pods == pods && now.Sub(s.fullSince) >= roomTimeout
}

func isQuotaFull(err error) bool {
	f := fault.As(err)
	return f != nil && f.Reason == fault.QuotaFull
}

// statusFrom describes relays. failure is why they could not be brought up to date, if they could not.
func statusFrom(wanted int, relays []observed, failure error) status {
	s := status{known: true, wanted: wanted, working: countWorking(relays), pods: len(relays)}
	for _, r := range relays {
		s.anyReady = s.anyReady || isReady(r.Pod)
		if !r.works() && r.DeletionTimestamp == nil {
			s.problem = cmp.Or(s.problem, whyNotWorking(r))
		}
	}
	if failure != nil {
		s.problem, s.needsRoom = failure.Error(), isQuotaFull(failure)
		s.delayed = !s.needsRoom
	}
	return s
}

func whyNotWorking(r observed) string {
	for _, c := range r.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return fmt.Sprintf("pod %s is not scheduled: %s", r.Name, c.Message)
		}
	}
	for _, c := range r.Status.ContainerStatuses {
		switch waiting := c.State.Waiting; {
		case waiting == nil || waiting.Reason == "ContainerCreating":
		case waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff":
			// The kubelet's words change with every attempt, and each change would be a write on every workload that waits.
			return fmt.Sprintf("pod %s cannot pull its image %s; see network.relay in farnode's config", r.Name, c.Image)
		case c.LastTerminationState.Terminated != nil:
			return fmt.Sprintf("pod %s has exited: %s", r.Name, fault.Clip(c.LastTerminationState.Terminated.Message, 256))
		default:
			return fmt.Sprintf("pod %s is in %s: %s", r.Name, waiting.Reason, waiting.Message)
		}
	}
	if r.tunnel.Err != nil {
		return "there is no tunnel: " + r.tunnel.Err.Error()
	}
	return ""
}

// after carries over what only the last status knows. Relays that were Ready at the first look have long settled.
func (s status) after(old status, now time.Time) status {
	s.settled = old.settled
	if old.known && s.anyReady && !old.anyReady {
		s.settled = now.Add(SettleTime)
	}
	switch {
	case !s.needsRoom:
	case old.needsRoom && old.pods == s.pods:
		s.fullSince = old.fullSince
	default:
		s.fullSince = now
	}
	return s
}

func (s status) checkReady(remote, namespace string, now time.Time) error {
	if s.working > 0 && !now.Before(s.settled) {
		return nil
	}
	return fault.Wait(fault.RelayNotReady, "no relay is ready in %q on remote %q: %s", namespace, remote, cmp.Or(s.problem, "it is starting"))
}
