// Package podindex answers "which remote pod is this host pod", and back, for copies and shadows.
//
// The controllers that know keep it current, and everything else asks it. One Index lasts as long as the
// process, so a term that starts from empty caches, as after a config reload, takes no answer away.
package podindex

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Pair is a host pod and the remote pod behind it. Both belong to caches and must not be changed.
type Pair struct{ Host, Remote *corev1.Pod }

// HostPods is the cache of the host's pods on the node.
type HostPods interface {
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
}

// OnChange adds a function that hears, until ctx ends, of each host pod whose pair may have changed.
func (x *Index) OnChange(ctx context.Context, f func(host types.NamespacedName)) {
	x.changes.Subscribe(ctx, f)
}

// Update works out the pair of one host pod again. While the caches cannot tell, the last answer stands.
// It does nothing once the caller's term has ended, since a watch that is stopping can still report.
func (x *Index) Update(term context.Context, hosts HostPods, key types.NamespacedName, find Finder) {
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
		}
		return
	}
	remote, known := find(host)
	if !known {
		remote = lastAnswer(old, host, remote)
	}
	x.remove(old)
	if remote != nil {
		x.add(&Pair{host, remote})
	}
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
	for _, address := range Addresses(pair.Remote) {
		x.byAddress[address] = append(x.byAddress[address], pair)
	}
}

func (x *Index) remove(pair *Pair) {
	if pair == nil {
		return
	}
	delete(x.byHost, cluster.Key(pair.Host))
	if x.byRemote[pair.Remote.UID] == pair {
		delete(x.byRemote, pair.Remote.UID)
	}
	for _, address := range Addresses(pair.Remote) {
		x.byAddress[address] = slices.DeleteFunc(x.byAddress[address], func(other *Pair) bool { return other == pair })
		if len(x.byAddress[address]) == 0 {
			delete(x.byAddress, address)
		}
	}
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

// ByAddress returns the pair whose remote pod has an address now. It is false unless exactly one unfinished pod shows it.
func (x *Index) ByAddress(address netip.Addr) (Pair, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var found []*Pair
	for _, pair := range x.byAddress[address.Unmap()] {
		if kinds.PodOutcome(pair.Remote) == kinds.Unfinished {
			found = append(found, pair)
		}
	}
	if len(found) != 1 {
		return Pair{}, false
	}
	return *found[0], true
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

// Addresses returns the addresses that are a remote pod's own. One on its node's network shares that node's with strangers.
func Addresses(remote *corev1.Pod) []netip.Addr {
	var addresses []netip.Addr
	for _, ip := range remote.Status.PodIPs {
		if address, err := netip.ParseAddr(ip.IP); err == nil && remote.Status.PodIP != remote.Status.HostIP {
			addresses = append(addresses, address.Unmap())
		}
	}
	return addresses
}
