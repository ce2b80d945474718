package pool

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Member is what the others of its pool know of a virtual node. It is JSON in marks.MemberAnnotation.
type Member struct {
	// These come from the Node's own fields. Closed says why it takes no new work, and Silent that no farnode serves it.
	Name   string         `json:"-"`
	Closed string         `json:"-"`
	Silent bool           `json:"-"`
	Taints []corev1.Taint `json:"-"`
	// Publishes is false if nothing below is known of it.
	Publishes bool `json:"-"`

	// Starting says that it has yet to count its work.
	Starting bool `json:"starting,omitempty"`
	// BindsEarly says that the host's admission policies keep it from claiming a pod that has no node.
	BindsEarly    bool            `json:"bindsEarly,omitempty"`
	Preference    int             `json:"preference,omitempty"`
	HandBackAfter metav1.Duration `json:"handBackAfter"`
	// Kinds are the custom resources that it serves. Routes has a digest, for each that it may take with no selector, of when it does.
	Kinds  []string          `json:"kinds,omitempty"`
	Routes map[string]string `json:"routes,omitempty"`

	Labels   translate.NodeLabels `json:"labels"`
	Machines Machines             `json:"machines,omitzero"`
	Renames  Renames              `json:"renames,omitempty"`
	Room     Room                 `json:"room,omitempty"`
}

// Machines is what a member knows of its remote's nodes.
type Machines struct {
	// Allocatable is their sum. It is empty if there are none, or if they cannot be read.
	Allocatable Amounts `json:"allocatable,omitempty"`
	// Largest is the most that any one of them has of each resource.
	Largest Amounts `json:"largest,omitempty"`
	// Labels holds each value that one of them has.
	Labels map[string][]string `json:"labels,omitempty"`
	// InCloud says that an autoscaler may add more.
	InCloud bool `json:"inCloud,omitempty"`
}

// These bound what a member publishes. A key with more values, such as a host name, counts as unknown.
const maxLabelValues, maxLabelKeys = 16, 200

// MachinesOf sums up the remote's nodes that take work.
func MachinesOf(nodes []*corev1.Node) Machines {
	m := Machines{Allocatable: Amounts{}, Largest: Amounts{}, Labels: map[string][]string{}}
	for _, node := range nodes {
		if !placement.TakesCopies(node) {
			continue
		}
		size := AmountsOf(node.Status.Allocatable)
		m.Allocatable.Add(size, 1)
		m.Largest.raiseTo(size)
		m.InCloud = m.InCloud || node.Spec.ProviderID != "" && !strings.HasPrefix(node.Spec.ProviderID, "kind://")
		for key, value := range node.Labels {
			if values := m.Labels[key]; len(values) <= maxLabelValues && !slices.Contains(values, value) {
				m.Labels[key] = append(values, value)
			}
		}
	}
	maps.DeleteFunc(m.Labels, func(key string, values []string) bool { return len(values) > maxLabelValues || marks.Ours(key) })
	for i, key := range slices.Sorted(maps.Keys(m.Labels)) {
		slices.Sort(m.Labels[key])
		if i >= maxLabelKeys {
			delete(m.Labels, key)
		}
	}
	return m
}

// MemberOf reads a Node. publishes is false if its farnode takes work as it comes, as one of an older release
// does, or one that may not watch the other Nodes.
func MemberOf(node *corev1.Node) (m Member, publishes bool) {
	publishes = json.Unmarshal([]byte(node.Annotations[marks.MemberAnnotation]), &m) == nil
	if !publishes {
		m = Member{Labels: translate.NodeLabels{marks.ClusterLabel: node.Name, marks.PoolLabel: node.Labels[marks.PoolLabel]}}
	}
	m.Name, m.Publishes = node.Name, publishes
	m.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return !placement.KeepsWorkOff(t) })
	ready := placement.NodeCondition(node, corev1.NodeReady).Status
	switch {
	case ready != corev1.ConditionTrue && ready != corev1.ConditionFalse:
		m.Closed, m.Silent = "is not served by any farnode", true
	case node.Spec.Unschedulable:
		m.Closed = "is cordoned"
	case placement.NodeCondition(node, marks.RemoteReachable).Status != corev1.ConditionTrue:
		m.Closed = "cannot reach its remote"
	case m.Starting:
		m.Closed = "is starting"
	}
	return m, publishes
}

// Annotation returns the value for marks.MemberAnnotation.
func (m Member) Annotation() string {
	text, err := json.Marshal(m)
	utilruntime.Must(err)
	return string(text)
}

// slightPart is the part of what is free, as a divisor, by which that can change with little effect on any plan.
const slightPart = 20

// IsCloseTo reports whether two states of a member differ only slightly, and only in what is free. The less that is, the more each unit counts.
func (m Member) IsCloseTo(other Member) bool {
	isClose := func(a, b Limit) bool {
		low, high := min(a.Free, b.Free), max(a.Free, b.Free)
		a.Free = b.Free
		return a == b && high-low <= max(low, 0)/slightPart
	}
	sameRoom := maps.EqualFunc(m.Room, other.Room, func(a, b []Limit) bool { return slices.EqualFunc(a, b, isClose) })
	m.Room = other.Room
	return sameRoom && m.Annotation() == other.Annotation()
}

// Pool is the members of one pool, in the order of their names.
type Pool struct {
	Name    string
	Members []Member
	// PlacesJobs and PlacesPods say that its members agree on who takes what. They do only if all can,
	// since one that cannot would take what the others have planned with. The first to claim wins then.
	PlacesJobs, PlacesPods bool
}

// Of reads the Nodes of a pool.
func Of(name string, nodes []*corev1.Node) Pool {
	p := Pool{Name: name, PlacesJobs: true, PlacesPods: true}
	for _, node := range nodes {
		m, publishes := MemberOf(node)
		p.Members = append(p.Members, m)
		if !m.Silent {
			p.PlacesJobs = p.PlacesJobs && publishes
			p.PlacesPods = p.PlacesPods && publishes && !m.BindsEarly
		}
	}
	slices.SortFunc(p.Members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return p
}

// Member returns the one of a name.
func (p Pool) Member(name string) (Member, bool) {
	at := slices.IndexFunc(p.Members, func(m Member) bool { return m.Name == name })
	if at < 0 {
		return Member{}, false
	}
	return p.Members[at], true
}

// SeenBy leaves the other members only the routes that one has too. A job that its own routes take may be none of theirs.
func (p Pool) SeenBy(name string) Pool {
	self, _ := p.Member(name)
	p.Members = slices.Clone(p.Members)
	for i, m := range p.Members {
		p.Members[i].Routes = maps.Clone(m.Routes)
		maps.DeleteFunc(p.Members[i].Routes, func(kind, digest string) bool { return self.Routes[kind] != digest })
	}
	return p
}
