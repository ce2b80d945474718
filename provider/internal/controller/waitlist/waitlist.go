// Package waitlist holds the workloads that wait for room on the node, and tells each when it may go.
//
// Nothing of it is stored. A workload is in line for as long as its controller asks for it, and a new leader counts
// what has been taken from the host's objects. Package pool makes the decisions, and this one feeds it:
//
//	waitlist.go  the line; plan.go has the loop that gives each its answer
//	ledger.go    what the node's work takes; barred.go has the copies that take no node's room
//	self.go      this node as a member, and what it publishes
//	members.go   the others of its pool
package waitlist

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// Options configure a Waitlist.
type Options struct {
	Config *config.Config
	// Rewrites returns those in force now, since a reload can change them within a term.
	Rewrites func() config.Rewrites
	// Definitions are those of the enabled plugins.
	Definitions []*kinds.Definition
	Host        *cluster.Host
	Node        *node.Node
	Health      *node.Health
	// HostPods are the host's pods on the node, of which the shadows are read.
	HostPods *cluster.Cache[*corev1.Pod]
	// Listed says that the host's workloads have been read, and Busy that some have yet to be looked at.
	Listed, Busy func() bool
}

// Waitlist is the line of one node, for one term.
type Waitlist struct {
	options Options
	name    string
	members *members
	kinds   []string
	routes  map[string]string
	classes *cluster.Cache[*schedulingv1.PriorityClass]
	poked   chan struct{}

	// mu guards the rest. A Request's Wake is called with it held.
	mu      sync.Mutex
	ledger  *ledger
	barred  barred
	waiting map[types.UID]*waiter
	start   start
	// lastClaim is when each other member was last seen to take a workload, and lastJob when this one last gave a job each resource.
	lastClaim map[string]time.Time
	lastJob   map[corev1.ResourceName]time.Time
	promises  []promise
	// published is this node as the others were last told.
	published   pool.Member
	publishedAt time.Time
	// fencedAt is when the host last refused a write to a pod that has no node.
	fencedAt time.Time
}

// Request is a workload that asks for its turn.
type Request struct {
	pool.Request
	// Wake is called when the Answer has changed. It must not block.
	Wake func()
}

// Answer is where a workload stands. With the zero Answer, that is not known yet.
type Answer struct {
	pool.Turn
	// Go says that room has been set aside for it on this node.
	Go bool
	// takesRoom is false for the turn of a suspended job, which must ask again when it is resumed.
	takesRoom bool
}

// IsShort reports whether no member has room for it.
func (a Answer) IsShort() bool { return a.Shortage.Resource != "" }

type waiter struct {
	Request
	answer Answer
	// since is when it first asked, answeredAt when its answer last changed, and keptAt when room was first kept for it.
	since, answeredAt, keptAt time.Time
}

// New returns a Waitlist. Call it before the node and the cache of its pods start.
func New(o Options) *Waitlist {
	w := &Waitlist{
		options: o, name: o.Config.NodeName, poked: make(chan struct{}, 1),
		ledger: newLedger(), barred: barred{}, waiting: map[types.UID]*waiter{},
		lastClaim: map[string]time.Time{}, lastJob: map[corev1.ResourceName]time.Time{},
		classes: cluster.NewCache(cluster.CacheOptions[*schedulingv1.PriorityClass]{Source: o.Host.PriorityClasses(), LongWatch: true}),
	}
	w.members = newMembers(o.Host, o.Config.Pool, w.name, w.poke)
	w.kinds, w.routes = kindsOf(o.Config, o.Definitions)
	o.Node.OnChange(w.roomChanged)
	o.Node.OnQuota(w.roomChanged)
	o.HostPods.OnChange(w.countShadow)
	return w
}

// Length returns how many workloads are in line.
func (w *Waitlist) Length() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.waiting)
}

func (w *Waitlist) poke() {
	select {
	case w.poked <- struct{}{}:
	default:
	}
}

// roomChanged has a new plan made, and the pool told.
func (w *Waitlist) roomChanged() {
	w.poke()
	w.publishSoon()
}

func (w *Waitlist) publishSoon() {
	if w.members.name != "" {
		w.options.Node.Resync()
	}
}

// OfJob describes a custom resource, with the host's priorities.
func (w *Waitlist) OfJob(d *kinds.Definition, job *unstructured.Unstructured) pool.Workload {
	return pool.OfJob(d, job, w.classes.List())
}

// KnowsPriorities reports whether OfJob has the host's priorities, as far as farnode may read them.
func (w *Waitlist) KnowsPriorities() bool { return !w.classes.State(metav1.NamespaceAll).Pending() }

// Ask puts a workload in line, or keeps it there. Once the answer is Go it stays so, until Drop.
func (w *Waitlist) Ask(r Request) Answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	if answer, granted := w.ledger.grantOf(r.UID); granted && (answer.takesRoom || r.Suspended) {
		return answer
	}
	asking, known := w.waiting[r.UID]
	if !known {
		// One that is resumed may have been counted as running, before its copy was seen.
		w.ledger.drop(r.UID)
		asking = &waiter{since: time.Now()}
		w.waiting[r.UID] = asking
	}
	wake := r.Wake
	r.PassedOver, r.Wake = asking.PassedOver, func() {}
	asking.Request = r
	if len(w.waiting) <= shortLine {
		w.planLocked(time.Now())
	}
	if !asking.answer.Go {
		w.poke()
	}
	asking.Wake = wake
	return asking.answer
}

// GrantOf returns the Answer that has let a workload go, if this term has given one.
func (w *Waitlist) GrantOf(uid types.UID) Answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	answer, _ := w.ledger.grantOf(uid)
	return answer
}

// Leave takes a workload out of the line. It keeps any room that it has been given.
func (w *Waitlist) Leave(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaveLocked(uid)
}

func (w *Waitlist) leaveLocked(uid types.UID) {
	if _, waits := w.waiting[uid]; waits {
		delete(w.waiting, uid)
		w.poke()
	}
}

// Drop takes a workload out of the line, and frees its room.
func (w *Waitlist) Drop(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaveLocked(uid)
	if w.ledger.drop(uid) {
		w.roomChanged()
	}
}

// TakenBy is Drop for a workload that another node has claimed.
func (w *Waitlist) TakenBy(uid types.UID, node string) {
	w.mu.Lock()
	if _, waited := w.waiting[uid]; waited {
		w.lastClaim[node] = time.Now()
	}
	w.mu.Unlock()
	w.Drop(uid)
}

// Hold counts a workload that the node has, whether or not it fits. hasCopy says that a pod is on the remote.
func (w *Waitlist) Hold(workload pool.Workload, hasCopy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaveLocked(workload.UID)
	if workload.Suspended {
		workload.Demand = nil
	}
	if w.ledger.hold(workload.UID, workload.Namespace, w.renames().Apply(workload.Demand), hasCopy && !workload.IsJob()) {
		w.roomChanged()
	}
}

func (w *Waitlist) countShadow(pod *corev1.Pod, gone bool) {
	if !marks.IsShadow(pod) {
		return
	}
	var now shadow
	if !gone {
		now = shadowOf(pod)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ledger.setShadow(pod.UID, pod.Namespace, now) {
		w.roomChanged()
	}
}
