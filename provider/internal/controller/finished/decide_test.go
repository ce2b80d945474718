package finished

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func quotaOf(key corev1.ResourceName, used, hard int64) quota {
	amount := func(n int64) corev1.ResourceList {
		return corev1.ResourceList{key: *resource.NewQuantity(n, resource.DecimalSI)}
	}
	return quota{ResourceQuota: &corev1.ResourceQuota{
		Spec: corev1.ResourceQuotaSpec{Hard: amount(hard)}, Status: corev1.ResourceQuotaStatus{Used: amount(used)},
	}}
}

func count(used, hard int64) quota { return quotaOf(placement.CountOfPods, used, hard) }

// candidatesOf takes a letter for each copy, from the one that ended first: its log is kept, being read, overdue, or dropped by a broken store.
// A capital K is kept and BestEffort. They are named by their place, and were created in the opposite order.
func candidatesOf(letters string) (candidates []candidate) {
	for i, letter := range letters {
		end := &corev1.ContainerStateTerminated{FinishedAt: metav1.Unix(int64(1000+i), 0)}
		copied := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), CreationTimestamp: metav1.Unix(int64(100-i), 0)},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: end}}}},
		}
		if letter == 'K' {
			copied.Status.QOSClass = corev1.PodQOSBestEffort
		}
		waited := map[rune]time.Duration{'r': logTimeout - time.Second, 'o': logTimeout}[letter]
		log := logStateOf(waited == 0, letter != 'd', waited)
		candidates = append([]candidate{{podindex.Pair{Remote: copied}, log}}, candidates...)
	}
	return candidates
}

func TestNoMoreCopiesGiveWayThanTheQuotaLacks(t *testing.T) {
	under := func(quotas ...quota) namespace { return namespace{quotas: quotas} }
	line := func(n namespace, granted int64, waiting ...int64) namespace {
		n.granted, n.waiting = granted, waiting
		return n
	}
	scoped, recounting, uncounted := count(10, 10), count(10, 10), count(10, 10)
	scoped.Spec.Scopes, recounting.leaving, uncounted.Status.Used = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}, 1, nil
	for name, c := range map[string]struct {
		namespace    namespace
		copies, want string
	}{
		"there is room":                     {under(count(9, 10)), "kkkkkk", ""},
		"the quota is full":                 {under(count(10, 10)), "kkkkkk", "0"},
		"a tenth is kept free":              {under(count(93, 100)), "kkkkkk", "012"},
		"the quota has been lowered":        {under(count(6, 4)), "kkkkkk", "012"},
		"the key pods counts no ended pod":  {line(under(quotaOf("pods", 10, 10)), 0, 1), "kkkkkk", ""},
		"the remote has yet to count":       {under(uncounted), "kkkkkk", ""},
		"or to count a deletion":            {under(recounting), "kkkkkk", ""},
		"a job waits":                       {line(under(count(9, 10)), 0, 3), "kkkkkk", "01"},
		"a job's pods are yet to be made":   {line(under(count(8, 10)), 3), "kkkkkk", "0"},
		"a new pod is not on record yet":    {line(under(count(9, 10)), 1), "kkkkkk", ""},
		"a job would not fit anyway":        {line(under(count(9, 10)), 0, 8, 2), "kkkkkk", "0"},
		"or the pods that run hold it up":   {line(under(count(9, 10), quotaOf("pods", 3, 4)), 0, 3), "kkkkkk", ""},
		"one deletion serves two quotas":    {under(count(10, 10), count(10, 9)), "kkkkkk", "01"},
		"a scoped quota counts only some":   {line(under(scoped), 0, 3), "kkKKkk", "2"},
		"a log is being read":               {line(under(count(10, 10)), 0, 2), "rrk", "2"},
		"an overdue log goes last":          {line(under(count(10, 10)), 0, 2), "ook", "20"},
		"and not for the sake of headroom":  {under(count(95, 100)), "ooo", ""},
		"a broken store holds up no work":   {line(under(count(99, 100)), 0, 3), "ddddd", "01"},
		"a full quota always needs a place": {under(count(100, 100)), "ooo", "0"},
	} {
		var got strings.Builder
		for _, chosen := range c.namespace.choose(candidatesOf(c.copies)) {
			got.WriteString(chosen.Remote.Name)
		}
		if got.String() != c.want {
			t.Errorf("%s: %q give way, want %q", name, got.String(), c.want)
		}
		if c.want != "" && !c.namespace.mayLack() {
			t.Errorf("%s: its copies would not be looked at", name)
		}
	}
}

func TestOnlyACopyWhoseResultIsOnTheHostIsSettled(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(host, remote *corev1.Pod)
		want bool
	}{
		"both have ended":           {func(_, _ *corev1.Pod) {}, true},
		"the host lacks the result": {func(host, _ *corev1.Pod) { host.Status.Phase = corev1.PodRunning }, false},
		"the copy runs":             {func(_, remote *corev1.Pod) { remote.Status.Phase = corev1.PodRunning }, false},
		"a finalizer holds it":      {func(_, remote *corev1.Pod) { remote.Finalizers = []string{marks.Finalizer} }, false},
		"it is being deleted":       {func(_, remote *corev1.Pod) { remote.DeletionTimestamp = &metav1.Time{} }, false},
		"it is an operator's pod":   {func(host, _ *corev1.Pod) { host.Spec.SchedulerName = marks.ShadowScheduler }, false},
	} {
		host := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}
		remote := host.DeepCopy()
		c.edit(host, remote)
		if got := isSettled(podindex.Pair{Host: host, Remote: remote}); got != c.want {
			t.Errorf("%s: settled is %t", name, got)
		}
	}
}

func TestADeletionCountsAsLeavingUntilTheQuotaShowsIt(t *testing.T) {
	var l leaving
	start := time.Now()
	check := func(what string, used int64, after time.Duration, want int64) {
		t.Helper()
		read := func() []*corev1.ResourceQuota { return []*corev1.ResourceQuota{count(used, 20).ResourceQuota} }
		if got := l.observe(read, start.Add(after))[""][0].leaving; got != want {
			t.Errorf("%s: %d are leaving, want %d", what, got, want)
		}
	}
	check("at first", 10, 0, 0)
	l.add("", 3, start)
	check("before a recount", 10, time.Second, 3)
	check("after a new pod", 11, time.Second, 3)
	check("after a recount of two", 9, time.Second, 1)
	check("if the last never shows", 9, recountTimeout+time.Second, 0)
}
