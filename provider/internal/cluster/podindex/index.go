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
)

// Pair is a host pod and the remote pod behind it. Both belong to caches and must not be changed.
type Pair struct {
	Host, Remote *corev1.Pod
	// ended is when this process saw the remote pod end, if it did.
	ended time.Time
}

// PodCache is a cache of pods on either cluster.
type PodCache interface {
	Get(types.NamespacedName) *corev1.Pod
	State(namespace string) cluster.State
}

// Finder returns the remote pod behind a host pod, or nil. known is false if its caches cannot tell yet.
// It may then return the pod that it cannot vouch for, which counts only if that was the answer before.
type Finder func(host *corev1.Pod) (remote *corev1.Pod, known bool)

// Index holds the pairs of one node.
type Index struct {
	// mu guards the maps. Update holds it while it reads the caches, so that an older reading never replaces a newer one.
	mu       sync.RWMutex
	byHost   map[types.NamespacedName]*Pair
	byRemote map[types.UID]*Pair
	// byAddress can hold several pairs for an address, since a pod that has ended still shows the one that it had.
	byAddress map[netip.Addr][]*Pair
	// detached holds, by the remote pod's UID, the pairs that are only in byAddress any more.
	detached map[types.UID]*Pair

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
	x.byHost = map[types.NamespacedName]*Pair{}
	x.byRemote = map[types.UID]*Pair{}
	x.byAddress = map[netip.Addr][]*Pair{}
	x.detached = map[types.UID]*Pair{}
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
	old, host := x.byHost[key], hosts.Get(key)
	if host == nil {
		if hosts.State(key.Namespace).Listed {
			x.remove(old)
			x.detach(old)
		}
		return
	}
	remote, known := find(host)
	if !known {
		remote = lastAnswer(old, host, remote)
	}
	x.remove(old)
	if remote == nil {
		x.detach(old)
		return
	}
	x.add(&Pair{Host: host, Remote: remote, ended: endOf(old, remote)})
}

// lastAnswer returns the remote pod of an old pair, as it is now if current is that.
func lastAnswer(old *Pair, host, current *corev1.Pod) *corev1.Pod {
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

func (x *Index) add(pair *Pair) {
	x.byHost[cluster.Key(pair.Host)] = pair
	x.byRemote[pair.Remote.UID] = pair
	x.dropDetached(pair.Remote.UID)
	x.addAddresses(pair)
}

func (x *Index) remove(pair *Pair) {
	if pair == nil {
		return
	}
	delete(x.byHost, cluster.Key(pair.Host))
	if x.byRemote[pair.Remote.UID] == pair {
		delete(x.byRemote, pair.Remote.UID)
	}
	x.removeAddresses(pair)
}

// ByHost returns the pair of the host pod with this name and UID.
func (x *Index) ByHost(key types.NamespacedName, uid types.UID) (Pair, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if pair := x.byHost[key]; pair != nil && pair.Host.UID == uid {
		return *pair, true
	}
	return Pair{}, false
}

// ByRemote returns the pair of the remote pod with this name and UID.
func (x *Index) ByRemote(key types.NamespacedName, uid types.UID) (Pair, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if pair := x.byRemote[uid]; pair != nil && cluster.Key(pair.Remote) == key {
		return *pair, true
	}
	return Pair{}, false
}

// List returns every pair.
func (x *Index) List() []Pair {
	x.mu.RLock()
	defer x.mu.RUnlock()
	pairs := make([]Pair, 0, len(x.byHost))
	for _, pair := range x.byHost {
		pairs = append(pairs, *pair)
	}
	return pairs
}
