package workload

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// memory is what a controller remembers of host objects. Losing it costs a few requests, and no promise.
type memory struct {
	// mu guards all the maps.
	mu      sync.Mutex
	objects map[types.UID]*objectState
	waits   map[types.NamespacedName]waitState
	// changed holds when a copy first changed since the last reconcile began.
	changed map[types.NamespacedName]time.Time
	// unmarked holds the copies that no watch shows, by the key of their host object.
	unmarked map[types.NamespacedName]sets.Set[types.NamespacedName]
	// wentByForce says, by the UID of a host pod that has gone, whether it was on the node and had not ended.
	// inForeground holds the UIDs of the copies that have been deleted in the foreground. An entry of either goes with its copy.
	wentByForce, inForeground *lru.Cache
	// gateHolds holds the remote namespaces in which a copy may be created ahead of its claim.
	gateHolds sync.Map
	// resuspensions are by the UID of a copy.
	resuspensions queue.Repairs[types.UID]
}

type objectState struct {
	// record is the most that the object's record has said, for when it is erased. As text it takes a third of the memory.
	record string
	// postponedAt is since when that has had a copy which is yet to be written on the object.
	postponedAt time.Time
	urgency     urgency
	lastStatus  statusWrite
	// firstSeen is when the object was first seen, until it is forwarded.
	firstSeen time.Time
	// startedVersion is the copy's resourceVersion when it became free to run, until the cache has caught up with that.
	startedVersion string
	startedAt      time.Time
	sent           sentMemory
	held           heldMemory
	drops          dropWatch
	// unshadowedSince is since when a job has lingered with no shadow that runs.
	unshadowedSince time.Time
	// isOversized says that the remote has called a pod larger than a whole quota.
	isOversized bool
	// isUnguarded says that the host's operator may have started it, and that nobody has looked since.
	isUnguarded bool
	// checkedCopy is the gated copy that has been seen to lack no field, and lostFields says that the last one lacked some.
	checkedCopy types.UID
	lostFields  bool
	end         settledEnd
	// waitingSince is since when a workload that could be handed back has not started, and boundAt when a pod was bound late.
	waitingSince, boundAt time.Time
	// clock is the deadline's, and deadlinePassedAt when that was first found to have passed.
	clock            marks.Clock
	deadlinePassedAt time.Time
	// endSeenAt stands in for the time of a job's end, if its managed fields have none.
	endSeenAt time.Time
	progress  progress
	// vanished is the last that was seen of a copy that has gone.
	vanished metav1.Object
}

// settledEnd says whether a copy was deleted before it ended, once that is known.
type settledEnd struct {
	copy        types.UID
	interrupted bool
}

// waitState is why an object waits, if the host has been told.
type waitState struct {
	reason  fault.Reason
	created time.Time
	// turnedAway says that the remote refused farnode itself.
	turnedAway bool
	// notBefore puts off the next attempt for as long as the object stays at version.
	version   string
	notBefore time.Time
}

// recentObjects bounds what is kept about objects that have gone, or are going.
const recentObjects = 4096

func newMemory() *memory {
	return &memory{
		objects:     map[types.UID]*objectState{},
		waits:       map[types.NamespacedName]waitState{},
		changed:     map[types.NamespacedName]time.Time{},
		unmarked:    map[types.NamespacedName]sets.Set[types.NamespacedName]{},
		wentByForce: lru.New(recentObjects), inForeground: lru.New(recentObjects),
		resuspensions: queue.NewRepairs[types.UID](resuspendInterval),
	}
}

func (m *memory) get(uid types.UID) objectState {
	m.mu.Lock()
	defer m.mu.Unlock()
	if state := m.objects[uid]; state != nil {
		return *state
	}
	return objectState{}
}

func (m *memory) update(uid types.UID, change func(*objectState)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects[uid] == nil {
		m.objects[uid] = &objectState{}
	}
	change(m.objects[uid])
}

// noteLook remembers nothing of an object that has gone.
func (m *memory) noteLook(uid types.UID, looksCurrent bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if state := m.objects[uid]; state != nil {
		state.urgency.looksCurrent = looksCurrent
	}
}

func (m *memory) forget(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, uid)
}

func (m *memory) forgetRefusals() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, state := range m.objects {
		state.held.refusals = nil
	}
}

// restoredRecord returns the record that a host object has, or the one that it had before kubectl replace erased it or set it back.
func restoredRecord(stored, remembered marks.Record) marks.Record {
	if outranks(remembered, stored) {
		return remembered
	}
	return stored
}

func outranks(remembered, stored marks.Record) bool {
	if stored.Epoch != remembered.Epoch {
		return stored.Epoch < remembered.Epoch
	}
	lostNode := remembered.Node != "" && remembered.Node != stored.Node
	lostCopy := remembered.HasCopy() && remembered.Copy != stored.Copy
	return lostNode || lostCopy
}

func (c *controller[T]) recordOf(host metav1.Object) marks.Record {
	return restoredRecord(marks.RecordOf(host), marks.ParseRecord(c.memory.get(host.GetUID()).record))
}

// rememberRecord is recordOf for a host object that the watch has just brought. handedBack says that a new epoch has begun,
// in which nothing counts that was known of the last.
func (c *controller[T]) rememberRecord(host T) (record marks.Record, handedBack bool) {
	record = marks.RecordOf(host)
	if record.Node == "" && record.Epoch == 0 {
		return c.recordOf(host), false
	}
	c.memory.update(host.GetUID(), func(s *objectState) {
		remembered := marks.ParseRecord(s.record)
		if outranks(remembered, record) {
			record = remembered
			return
		}
		if handedBack = record.Epoch > remembered.Epoch; handedBack {
			*s = objectState{}
		}
		s.record, s.postponedAt = host.GetAnnotations()[marks.RecordAnnotation], time.Time{}
	})
	return record, handedBack
}

func (m *memory) copyChanged(key types.NamespacedName, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, known := m.changed[key]; !known || at.Before(first) {
		m.changed[key] = at
	}
}

// takeChange returns and forgets what copyChanged noted.
func (m *memory) takeChange(key types.NamespacedName) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer delete(m.changed, key)
	return m.changed[key]
}

// setWait does not keep a wait with no reason.
func (m *memory) setWait(key types.NamespacedName, wait waitState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wait.reason == "" {
		delete(m.waits, key)
	} else {
		m.waits[key] = wait
	}
}

func (m *memory) clearWait(key types.NamespacedName) { m.setWait(key, waitState{}) }

// endPause lets the next attempt go ahead at once.
func (m *memory) endPause(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wait, waits := m.waits[key]; waits {
		wait.notBefore = time.Time{}
		m.waits[key] = wait
	}
}

func (m *memory) waitOf(key types.NamespacedName) waitState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waits[key]
}

// waitingFor returns the objects that wait for a reason, oldest first, and no more than most.
func (m *memory) waitingFor(reason fault.Reason, most int) []types.NamespacedName {
	m.mu.Lock()
	defer m.mu.Unlock()
	var keys []types.NamespacedName
	for key, wait := range m.waits {
		if wait.reason == reason {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b types.NamespacedName) int { return m.waits[a].created.Compare(m.waits[b].created) })
	return keys[:min(most, len(keys))]
}

func (m *memory) track(host, copied types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unmarked[host] = m.unmarked[host].Clone().Insert(copied)
}

func (m *memory) untrack(host, copied types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unmarked[host].Delete(copied).Len() == 0 {
		delete(m.unmarked, host)
	}
}

func (m *memory) tracked(host types.NamespacedName) []types.NamespacedName {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unmarked[host].UnsortedList()
}
