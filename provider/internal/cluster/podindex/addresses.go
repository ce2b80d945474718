package podindex

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// ByAddress returns the pair whose remote pod had an address at a time. It is false unless there is exactly one.
//
// A short pod's first status with an address can be its last, so one that was seen to end after that time still counts.
func (x *Index) ByAddress(address netip.Addr, at time.Time) (Pair, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var found []*member
	for _, pair := range x.byAddress[address.Unmap()] {
		if !pair.RemoteHasEnded || pair.ended.After(at) {
			found = append(found, pair)
		}
	}
	if len(found) != 1 {
		return Pair{}, false
	}
	return found[0].Pair(), true
}

// endOf returns when a remote pod was seen to end. That is never, for one that had ended when it was first seen.
func endOf(old *member, now Link) time.Time {
	switch {
	case old == nil || old.Remote.UID != now.Remote.UID:
		return time.Time{}
	case !old.RemoteHasEnded && now.RemoteHasEnded:
		return time.Now()
	default:
		return old.ended
	}
}

// detach keeps the addresses of a pod that runs on without its host pod, as it does through its grace period.
// That is when it saves its checkpoint.
func (x *Index) detach(pair *member) {
	if pair != nil && !pair.RemoteHasEnded {
		x.dropDetached(pair.Remote.UID)
		x.detached[pair.Remote.UID] = pair
		x.addAddresses(pair)
	}
}

// RemoteChanged lets go of the addresses of a detached pod that has ended or gone. Call it after Update.
func (x *Index) RemoteChanged(remote *corev1.Pod, gone bool) {
	if gone || kinds.PodOutcome(remote) != kinds.Unfinished {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.dropDetached(remote.UID)
	}
}

// Sweep is RemoteChanged for what went between two terms, which no watch reports. remotes holds the pods of shadows, or else the copies.
func (x *Index) Sweep(remotes PodCache, ofShadows bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for uid, pair := range x.detached {
		if marks.IsShadow(pair.Host.Object()) != ofShadows || !remotes.State(pair.Remote.Key.Namespace).Listed {
			continue
		}
		if now := remotes.Entry(pair.Remote.Key).Object(); now == nil || now.UID != uid || kinds.PodOutcome(now) != kinds.Unfinished {
			x.dropDetached(uid)
		}
	}
}

func (x *Index) dropDetached(remote types.UID) {
	if pair := x.detached[remote]; pair != nil {
		delete(x.detached, remote)
		x.removeAddresses(pair)
	}
}

func (x *Index) addAddresses(pair *member) {
	for _, address := range pair.addresses {
		x.byAddress[address] = append(x.byAddress[address], pair)
	}
}

func (x *Index) removeAddresses(pair *member) {
	for _, address := range pair.addresses {
		x.byAddress[address] = slices.DeleteFunc(x.byAddress[address], func(other *member) bool { return other == pair })
		if len(x.byAddress[address]) == 0 {
			delete(x.byAddress, address)
		}
	}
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
