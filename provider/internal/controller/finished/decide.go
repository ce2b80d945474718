package finished

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// headroomDivisor keeps a tenth of a quota free, for the pods that wait in no line of farnode's: those that
// a job adds as it runs, the relays, and other people's.
const headroomDivisor = 10

// isSettled reports whether the host has a copy's result, and nobody holds the copy. A host pod that has ended is never
// lost or sent again, and a cache that is behind can only hide that end.
func isSettled(pair podindex.Pair) bool {
	haveEnded := kinds.PodOutcome(pair.Host) != kinds.Unfinished && kinds.PodOutcome(pair.Remote) != kinds.Unfinished
	isHeld := pair.Remote.DeletionTimestamp != nil || len(pair.Remote.Finalizers) > 0
	// The pod behind a shadow is its operator's. Any other in the index is a recorded copy with this node's marks.
	return haveEnded && !isHeld && !marks.IsShadow(pair.Host)
}

// logState says how far a settled copy's log is safe.
type logState int

const (
	logBeingRead logState = iota
	logKept
	// logUnsafe cannot be stored, or has not been read in time, as from a node that is silent. It is given up only for work that waits.
	logUnsafe
)

// logTimeout is how long a copy whose place is wanted waits for its log to be read.
const logTimeout = 5 * time.Minute

func logStateOf(isRead, storeWorks bool, waited time.Duration) logState {
	switch {
	case isRead && storeWorks:
		return logKept
	case isRead || waited >= logTimeout:
		return logUnsafe
	default:
		return logBeingRead
	}
}

// candidate is a settled copy.
type candidate struct {
	podindex.Pair
	log logState
}

func (c candidate) countsIn(quota *corev1.ResourceQuota) bool {
	scope := pool.ScopeOf(&c.Remote.Spec)
	// The cache keeps no container's resources.
	scope.BestEffort = c.Remote.Status.QOSClass == corev1.PodQOSBestEffort
	return scope.IsIn(quota)
}

func (c candidate) ended() time.Time {
	return cmp.Or(translate.LastFinish(c.Remote), c.Remote.CreationTimestamp.Time)
}

// quota is one of the remote's ResourceQuotas.
type quota struct {
	*corev1.ResourceQuota
	// leaving counts the copies that have been deleted, and that its status still shows as used.
	leaving int64
}

// free is false if the quota does not limit the key, or has yet to count it.
func (q quota) free(key corev1.ResourceName) (places int64, limits bool) {
	hard, isLimited := q.Spec.Hard[key]
	used, isCounted := q.Status.Used[key]
	return pool.AmountOf(key, hard) - pool.AmountOf(key, used), isLimited && isCounted
}

// namespace is what is known of one remote namespace.
type namespace struct {
	quotas []quota
	// granted counts the pods that have been given room, and do not exist yet.
	granted int64
	// waiting has the number of pods of each workload that lacks only those, in the order of the line.
	waiting []int64
}

// lack returns how many places a quota must free for the node's work, and how many to have its headroom too.
// reclaimable is the most that it can free.
func (n namespace) lack(q quota, reclaimable int64) (needed, wanted int64) {
	free, limits := q.free(placement.CountOfPods)
	if !limits {
		return 0, 0
	}
	free += q.leaving
	var work int64
	// Nothing waits in line for a quota with scopes.
	if !placement.IsScoped(q.ResourceQuota) {
		work = n.granted + sumOfFitting(n.waiting, min(free+reclaimable, n.freeForUnfinished())-n.granted)
	}
	hard := pool.AmountOf(placement.CountOfPods, q.Spec.Hard[placement.CountOfPods])
	headroom := (hard + headroomDivisor - 1) / headroomDivisor
	// A full quota may be refusing an operator's pod at this moment. Work may use the headroom, which is then freed again:
	// to add the two would count a new pod twice, between its creation and its record.
	return max(work, 1) - free, max(work, headroom) - free
}

// freeForUnfinished returns what the quotas on the key pods leave. No finished copy counts in those.
func (n namespace) freeForUnfinished() int64 {
	least := int64(math.MaxInt64)
	for _, q := range n.quotas {
		if free, limits := q.free(corev1.ResourcePods); limits && !placement.IsScoped(q.ResourceQuota) {
			least = min(least, free)
		}
	}
	return least
}

// sumOfFitting leaves out a workload that would still wait, so that no copy goes for it in vain.
func sumOfFitting(waiting []int64, room int64) (sum int64) {
	for _, pods := range waiting {
		if sum+pods <= room {
			sum += pods
		}
	}
	return sum
}

// mayLack reports, without a look at the copies, whether choose could return any.
func (n namespace) mayLack() bool {
	return slices.ContainsFunc(n.quotas, func(q quota) bool {
		_, wanted := n.lack(q, math.MaxInt32)
		return wanted > 0
	})
}

// choose returns the copies that give way: no more than the quotas lack, and those that ended first.
func (n namespace) choose(candidates []candidate) (chosen []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.ended().Compare(b.ended()), cmp.Compare(a.Remote.Name, b.Remote.Name))
	})
	goes := make([]bool, len(candidates))
	for _, q := range n.quotas {
		var staying []int
		for i, c := range candidates {
			switch {
			case !c.countsIn(q.ResourceQuota):
			case goes[i]:
				q.leaving++
			default:
				staying = append(staying, i)
			}
		}
		needed, wanted := n.lack(q, int64(len(staying)))
		var freed int64
		take := func(log logState, upTo int64) {
			for _, i := range staying {
				if freed < upTo && candidates[i].log == log {
					goes[i], chosen = true, append(chosen, candidates[i])
					freed++
				}
			}
		}
		take(logKept, wanted)
		take(logUnsafe, needed)
	}
	return chosen
}
