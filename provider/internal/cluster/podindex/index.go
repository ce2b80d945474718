// Package podindex answers "which remote pod is this host pod", and back, for copies and shadows.
//
// The controllers that know keep it current, and everything else asks it. One Index lasts as long as the
// process, so a term that starts from empty caches, as after a config reload, takes no answer away.
package podindex

import (
	"context"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Pair is a host pod and the remote pod behind it. Both belong to caches and must not be changed.
type Pair struct {
	Host, Remote *corev1.Pod
}

// Link is a Pair as the caches hold it. That is the form to keep for long.
type Link struct {
	Host, Remote *cluster.PodEntry
	// HostHasEnded and RemoteHasEnded say that the pod has an outcome.
	HostHasEnded, RemoteHasEnded bool
}

// Pair returns both pods.
func (l Link) Pair() Pair { return Pair{l.Host.Object(), l.Remote.Object()} }

// member is a Link in the Index.
type member struct {
	Link
	addresses []netip.Addr
	// ended is when this process saw the remote pod end, if it did.
	ended time.Time
}

// PodCache is a cache of pods on either cluster.
type PodCache interface {
	Entry(types.NamespacedName) *cluster.PodEntry
	State(namespace string) cluster.State
}

// Finder returns the remote pod behind a host pod, or nil. known is false if its caches cannot tell yet.
// It may then return the pod that it cannot vouch for, which counts only if that was the answer before.
type Finder func(host *corev1.Pod) (remote *cluster.PodEntry, known bool)

// Index holds the pairs of one node.
type Index struct {
	// mu guards the maps. Update holds it while it reads the caches, so that an older reading never replaces a newer one.
	mu       sync.RWMutex
	byHost   map[types.NamespacedName]*member
	byRemote map[types.UID]*member
	// byAddress can hold several pairs for an address, since a pod that has ended still shows the one that it had.
	byAddress map[netip.Addr][]*member
	// detached holds, by the remote pod's UID, the pairs that are only in byAddress any more.
	detached map[types.UID]*member

	changes cluster.Notifier[types.NamespacedName]
}

// New returns an empty Index.
func New() *Index {
	x := &Index{}
	x.Clear()
	return x
}

// Clear forgets every pair. It is for a replica that no longer leads, and so hears of no change.
func (x *Index) Clear() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.byHost = map[types.NamespacedName]*member{}
	x.byRemote = map[types.UID]*member{}
	x.byAddress = map[netip.Addr][]*member{}
	x.detached = map[types.UID]*member{}
}

// OnChange adds a function that hears, until ctx ends, of each host pod whose pair may have changed.
func (x *Index) OnChange(ctx context.Context, f func(host types.NamespacedName)) {
	x.changes.Subscribe(ctx, f)
}

// Update works out the pair of one host pod again. While the caches cannot tell, the last answer stands.
// It does nothing once the caller's term has ended, since a watch that is stopping can still report.
func (x *Index) Update(term context.Context, hosts PodCache, key types.NamespacedName, find Finder) {
	defer x.changes.Notify(key)
	x.mu.Lock()
	defer x.mu.Unlock()
	if term.Err() != nil {
		return
	}
	old, host := x.byHost[key], hosts.Entry(key)
	if host == nil {
		if hosts.State(key.Namespace).Listed {
			x.remove(old)
			x.detach(old)
		}
		return
	}
	remote, known := find(host.Object())
	if !known {
		remote = lastAnswer(old, host, remote)
	}
	switch {
	case remote == nil:
		x.remove(old)
		x.detach(old)
	case old != nil && old.Remote == remote:
		old.Host, old.HostHasEnded = host, hasEnded(host.Object())
	default:
		x.remove(old)
		x.add(newMember(old, host, remote))
	}
}

// lastAnswer returns the remote pod of an old pair, as it is now if current is that.
func lastAnswer(old *member, host, current *cluster.PodEntry) *cluster.PodEntry {
	switch {
	case old == nil || old.Host.UID != host.UID:
		return nil
	case current == nil:
		return old.Remote
	case current.UID == old.Remote.UID:
		return current
	default:
		return nil
	}
}

func newMember(old *member, host, remote *cluster.PodEntry) *member {
	pod := remote.Object()
	link := Link{host, remote, hasEnded(host.Object()), hasEnded(pod)}
	return &member{link, Addresses(pod), endOf(old, link)}
}

func hasEnded(pod *corev1.Pod) bool { return kinds.PodOutcome(pod) != kinds.Unfinished }

func (x *Index) add(m *member) {
	x.byHost[m.Host.Key] = m
	x.byRemote[m.Remote.UID] = m
	x.dropDetached(m.Remote.UID)
	x.addAddresses(m)
}

func (x *Index) remove(m *member) {
	if m == nil {
		return
	}
	delete(x.byHost, m.Host.Key)
	if x.byRemote[m.Remote.UID] == m {
		delete(x.byRemote, m.Remote.UID)
	}
	x.removeAddresses(m)
}

// ByHost returns the pair of the host pod with this name and UID.
func (x *Index) ByHost(key types.NamespacedName, uid types.UID) (Pair, bool) {
	link, found := x.LinkOf(key, uid)
	return link.Pair(), found
}

// LinkOf is ByHost with nothing decoded.
func (x *Index) LinkOf(key types.NamespacedName, uid types.UID) (Link, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if m := x.byHost[key]; m != nil && m.Host.UID == uid {
		return m.Link, true
	}
	return Link{}, false
}

// ByRemote returns the pair of the remote pod with this name and UID.
func (x *Index) ByRemote(key types.NamespacedName, uid types.UID) (Pair, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if m := x.byRemote[uid]; m != nil && m.Remote.Key == key {
		return m.Pair(), true
	}
	return Pair{}, false
}

// List returns every link.
func (x *Index) List() []Link {
	x.mu.RLock()
	defer x.mu.RUnlock()
	links := make([]Link, 0, len(x.byHost))
	for _, m := range x.byHost {
		links = append(links, m.Link)
	}
	return links
}
