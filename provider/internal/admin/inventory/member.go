package inventory

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// Member is a node as its pool sees it.
type Member struct {
	Name string `json:"name"`
	// State is "takes work", or says why it does not.
	State string `json:"state"`
	// Preference is nil if it does not publish any.
	Preference *int `json:"preference,omitempty"`
	// Running is nil, as Used is, if the user may not list all its work.
	Running *int `json:"running,omitempty"`
	Room
	// Namespaces has the room of each host namespace that has a quota of its own on the remote.
	Namespaces map[string]Room `json:"namespaces,omitempty"`
}

// Room is under the remote's names. A resource with no known limit is only in Used.
type Room struct {
	Total corev1.ResourceList `json:"total"`
	Usage
}

// describeMember prefers the free room that a member publishes, since the pool plans with that.
func describeMember(node *corev1.Node, summary Cluster) Member {
	published, publishes := pool.MemberOf(node)
	m := Member{Name: node.Name, State: stateOf(published), Running: summary.Running, Room: Room{Total: corev1.ResourceList{}, Usage: summary.Usage}}
	if publishes {
		m.Preference = &published.Preference
	}
	if isCurrent := publishes && !published.Silent && !published.Starting; !isCurrent {
		return m
	}
	m.Room = roomOf(published.Room.In(""), summary.Usage)
	m.Namespaces = map[string]Room{}
	for namespace, limits := range published.Room {
		if namespace != "" {
			m.Namespaces[namespace] = roomOf(pool.Room{namespace: limits}.In(namespace), summary.usageIn(namespace))
		}
	}
	return m
}

func stateOf(m pool.Member) string {
	if m.Closed == "" && len(m.Taints) > 0 {
		return "has the taint " + m.Taints[0].ToString()
	}
	return cmp.Or(m.Closed, "takes work")
}

// roomOf goes by the limit on each resource that has least free.
func roomOf(limits []*pool.Limit, usage Usage) Room {
	slices.SortStableFunc(limits, func(a, b *pool.Limit) int { return cmp.Compare(b.Free, a.Free) })
	total, free := pool.Amounts{}, pool.Amounts{}
	for _, l := range limits {
		total[l.Resource], free[l.Resource] = l.Total, max(0, l.Free)
	}
	usage.Free = requestsOf(free)
	return Room{Total: requestsOf(total), Usage: usage}
}

// firstCome is Pool.FirstCome.
func firstCome(nodes []*corev1.Node) string {
	var mute, fenced []string
	for _, node := range nodes {
		switch alone := pool.Of("", []*corev1.Node{node}); {
		case !alone.PlacesJobs:
			mute = append(mute, node.Name)
		case !alone.PlacesPods:
			fenced = append(fenced, node.Name)
		}
	}
	switch {
	case len(mute) > 0:
		return "all work goes to the first member that claims it, since no room is published by " + strings.Join(mute, ", ")
	case len(fenced) > 0:
		return "a pod goes to the first member that binds it, since older admission policies hold for " + strings.Join(fenced, ", ")
	default:
		return ""
	}
}
