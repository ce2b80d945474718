package podindex

import (
	"context"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// hostPods is a cache with at most one pod.
type hostPods struct {
	pod    *corev1.Pod
	listed bool
}

func (h hostPods) Entry(types.NamespacedName) *cluster.PodEntry { return cluster.NewEntry(h.pod) }
func (h hostPods) State(string) cluster.State                   { return cluster.State{Listed: h.listed} }

func pod(name string, uid types.UID, ip string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: uid},
		Status:     corev1.PodStatus{PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}, HostIP: "192.0.2.1"},
	}
}

func link(x *Index, host, remote *corev1.Pod) {
	x.Update(context.Background(), hostPods{host, true}, cluster.Key(host), func(*corev1.Pod) (*cluster.PodEntry, bool) { return cluster.NewEntry(remote), true })
}

func TestAPairStandsUntilACacheKnowsBetter(t *testing.T) {
	host, remote := pod("a", "host", ""), pod("a-spare", "remote", "10.0.0.1")
	for name, c := range map[string]struct {
		hosts        hostPods
		known, stays bool
	}{
		"a new term has yet to list the host":   {hostPods{}, false, true},
		"a new term has yet to list the remote": {hostPods{host, true}, false, true},
		"the host pod has gone":                 {hostPods{nil, true}, false, false},
		"the remote pod has gone":               {hostPods{host, true}, true, false},
		"another host pod has the name":         {hostPods{pod("a", "other", ""), true}, false, false},
	} {
		x := New()
		link(x, host, remote)
		x.Update(t.Context(), c.hosts, cluster.Key(host), func(*corev1.Pod) (*cluster.PodEntry, bool) { return nil, c.known })
		_, byHost := x.ByHost(cluster.Key(host), "host")
		_, byRemote := x.ByRemote(cluster.Key(remote), "remote")
		if found := []bool{byHost, byRemote, len(x.List()) == 1}; slices.Contains(found, !c.stays) {
			t.Errorf("%s: found by host, remote and list: %v", name, found)
		}
	}
}

func TestANameAndAUIDMustBothMatch(t *testing.T) {
	x, host, remote := New(), pod("a", "host", ""), pod("b", "remote", "")
	link(x, host, remote)
	_, laterHost := x.ByHost(cluster.Key(host), "later")
	_, laterRemote := x.ByRemote(cluster.Key(remote), "later")
	_, otherName := x.ByRemote(cluster.Key(host), "remote")
	if laterHost || laterRemote || otherName {
		t.Errorf("found a later host pod %t, a later remote pod %t, another name %t", laterHost, laterRemote, otherName)
	}
}

func TestAnAddressBelongsToTheOneUnfinishedPodThatShowsIt(t *testing.T) {
	ended := pod("ended", "r0", "10.0.0.1")
	ended.Status.Phase = corev1.PodSucceeded
	first, second := pod("first", "r1", "10.0.0.1"), pod("second", "r2", "10.0.0.1")
	for name, c := range map[string]struct {
		remotes       []*corev1.Pod
		address, want string
	}{
		"a running pod":         {[]*corev1.Pod{first}, "10.0.0.1", "first"},
		"as IPv6 spells it":     {[]*corev1.Pod{first}, "::ffff:10.0.0.1", "first"},
		"a pod that has ended":  {[]*corev1.Pod{ended}, "10.0.0.1", ""},
		"its successor":         {[]*corev1.Pod{ended, second}, "10.0.0.1", "second"},
		"two that seem to run":  {[]*corev1.Pod{first, second}, "10.0.0.1", ""},
		"on its node's network": {[]*corev1.Pod{pod("shared", "r3", "192.0.2.1")}, "192.0.2.1", ""},
	} {
		x, got := New(), ""
		for _, remote := range c.remotes {
			link(x, pod(remote.Name, "host-"+remote.UID, ""), remote)
		}
		if pair, found := x.ByAddress(netip.MustParseAddr(c.address), time.Now()); found {
			got = pair.Host.Name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

type onePod struct{ pod *corev1.Pod }

func (o onePod) Live(context.Context, string, string) (*corev1.Pod, error) { return o.pod, nil }

func TestAForgedRecordOrShadowReachesNoPod(t *testing.T) {
	owner := marks.Owner{Host: "cluster", Node: "east"}
	recording := func(uid types.UID) *corev1.Pod {
		host := pod("a", uid, "")
		record := marks.Record{UID: uid, Node: "east", Copy: marks.Copy{Namespace: "ns", Name: "a", UID: "remote"}}
		host.Annotations = map[string]string{marks.RecordAnnotation: record.String()}
		return host
	}
	copied := pod("a", "remote", "")
	owner.Stamp(copied, kinds.PodKind, marks.SourceOf(recording("host")))
	successor := copied.DeepCopy()
	successor.UID = "later"
	shadow, forged := recording("shadow"), recording("forged")
	shadow.Spec.SchedulerName, forged.Spec.SchedulerName = marks.ShadowScheduler, marks.ShadowScheduler
	x := New()
	link(x, shadow, pod("a", "remote", ""))

	for name, c := range map[string]struct {
		host, remote *corev1.Pod
		want         bool
	}{
		"a copy that no cache has yet": {recording("host"), copied, true},
		"another pod's copy":           {recording("thief"), copied, false},
		"a stranger's pod":             {recording("host"), pod("a", "remote", ""), false},
		"a later pod of the name":      {recording("host"), successor, false},
		"a shadow's pod":               {shadow, pod("a", "remote", ""), true},
		"a shadow that a user made":    {forged, pod("a", "remote", ""), false},
	} {
		if live, err := x.Live(t.Context(), onePod{c.remote}, owner, c.host); err != nil || (live != nil) != c.want {
			t.Errorf("%s: found %t, with error %v", name, live != nil, err)
		}
	}
}

func TestAShadowShowsOnlyAPodOfItsOwnJob(t *testing.T) {
	job := &metav1.ObjectMeta{Namespace: "ns", UID: "job"}
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want bool
	}{
		"as it was made":       {func(*corev1.Pod) {}, true},
		"in another namespace": {func(p *corev1.Pod) { p.Namespace = "other" }, false},
		"of another job":       {func(p *corev1.Pod) { p.OwnerReferences[0].UID = "other" }, false},
		"of an earlier pod":    {func(p *corev1.Pod) { p.Annotations = nil }, false},
	} {
		shadow := pod("head", "shadow", "")
		shadow.Annotations = map[string]string{marks.RemoteUIDAnnotation: "remote"}
		shadow.OwnerReferences = []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
		c.edit(shadow)
		if got := IsShadow(shadow, pod("head", "remote", ""), job); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAPairThatIsNotVouchedForStillFollowsItsPod(t *testing.T) {
	host, ended := pod("a", "host", ""), pod("a", "remote", "10.0.0.1")
	ended.Status.Phase = corev1.PodFailed
	for name, current := range map[string]*corev1.Pod{"it has ended": ended, "another has the name": pod("a", "later", "10.0.0.1")} {
		x := New()
		link(x, host, pod("a", "remote", "10.0.0.1"))
		x.Update(t.Context(), hostPods{host, true}, cluster.Key(host), func(*corev1.Pod) (*cluster.PodEntry, bool) { return cluster.NewEntry(current), false })
		// The watch of the remote reports the first pod's end, or that it has gone.
		x.RemoteChanged(ended, current != ended)
		if _, found := x.ByAddress(netip.MustParseAddr("10.0.0.1"), time.Now()); found {
			t.Errorf("%s, and the address still counts", name)
		}
	}
}

func TestATermThatHasEndedAddsNothing(t *testing.T) {
	term, end := context.WithCancel(t.Context())
	end()
	x, host := New(), pod("a", "host", "")
	x.Update(term, hostPods{host, true}, cluster.Key(host), func(*corev1.Pod) (*cluster.PodEntry, bool) { return cluster.NewEntry(pod("a", "remote", "")), true })
	if pairs := x.List(); len(pairs) > 0 {
		t.Errorf("a standby has %v", pairs)
	}
}

var podAddress = netip.MustParseAddr("10.0.0.1")

func TestAPodKeepsItsAddressThroughItsGracePeriod(t *testing.T) {
	host, remote, ended := pod("a", "host", ""), pod("a", "remote", "10.0.0.1"), pod("a", "remote", "10.0.0.1")
	ended.Status.Phase = corev1.PodFailed
	for name, c := range map[string]struct {
		then  func(*Index)
		keeps bool
	}{
		"it still runs":              {func(x *Index) { x.RemoteChanged(remote, false) }, true},
		"it has ended":               {func(x *Index) { x.RemoteChanged(ended, false) }, false},
		"it has gone":                {func(x *Index) { x.RemoteChanged(remote, true) }, false},
		"a new term finds it":        {func(x *Index) { x.Sweep(hostPods{remote, true}, false) }, true},
		"a new term has yet to look": {func(x *Index) { x.Sweep(hostPods{}, false) }, true},
		"it is no shadow's pod":      {func(x *Index) { x.Sweep(hostPods{nil, true}, true) }, true},
		"it went between two terms":  {func(x *Index) { x.Sweep(hostPods{nil, true}, false) }, false},
		"it gets a host pod again":   {func(x *Index) { link(x, pod("a", "again", ""), remote) }, true},
	} {
		x := New()
		link(x, host, remote)
		x.Update(t.Context(), hostPods{nil, true}, cluster.Key(host), nil)
		c.then(x)
		if _, found := x.ByAddress(podAddress, time.Now()); found != c.keeps {
			t.Errorf("%s: found is %t", name, found)
		}
		if !c.keeps && len(x.byAddress)+len(x.detached) > 0 {
			t.Errorf("%s: %v and %v are left", name, x.byAddress, x.detached)
		}
	}
}

func TestAShortPodAnswersOnlyForWhatCameBeforeItsEnd(t *testing.T) {
	host, ended := pod("a", "host", ""), pod("a", "remote", "10.0.0.1")
	ended.Status.Phase = corev1.PodSucceeded
	watched, late, before := New(), New(), time.Now().Add(-time.Second)
	link(watched, host, pod("a", "remote", ""))
	link(watched, host, ended)
	link(late, host, ended)
	_, early := watched.ByAddress(podAddress, before)
	_, after := watched.ByAddress(podAddress, time.Now())
	_, unseen := late.ByAddress(podAddress, before)
	if !early || after || unseen {
		t.Errorf("before its end %t, after it %t, and with its end unseen %t", early, after, unseen)
	}
}
