package shadow

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

type podEdit func(*corev1.Pod)

// cachedShadow returns a shadow as farnode makes it, after some edits, and as its cache then holds it.
func cachedShadow(edits ...podEdit) *corev1.Pod {
	fields := metav1.NewFieldsV1(`{"f:metadata":{"f:finalizers":{".":{},"v:\"foregroundDeletion\"":{}}}}`)
	shadow := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", UID: "shadow", Finalizers: []string{marks.ShadowFinalizer}, ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: fields}},
		},
		Spec: corev1.PodSpec{NodeName: "east", SchedulerName: marks.ShadowScheduler},
	}
	for _, edit := range edits {
		edit(shadow)
	}
	cluster.TrimManagedFields(shadow)
	return shadow
}

func deletedWith(grace int64) podEdit {
	return func(p *corev1.Pod) { p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &metav1.Time{}, &grace }
}

func namingAPolicy(p *corev1.Pod)    { p.Finalizers = nil }
func finalizerPatched(p *corev1.Pod) { p.Finalizers, p.ManagedFields = nil, nil }
func failed(p *corev1.Pod)           { p.Status.Phase = corev1.PodFailed }

func disrupted(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "PreemptionByScheduler"}}
}

func TestOnlyARequestLikeKubectlsCountsAsAPersons(t *testing.T) {
	for name, c := range map[string]struct {
		shadow  *corev1.Pod
		watched bool
		want    string
	}{
		"kubectl delete":                          {cachedShadow(deletedWith(30), namingAPolicy), true, ""},
		"the same while farnode was down":         {cachedShadow(deletedWith(30), namingAPolicy), false, ""},
		"kubectl delete --force":                  {cachedShadow(deletedWith(0), namingAPolicy), true, ""},
		"half a deletion of an earlier release's": {cachedShadow(deletedWith(0), namingAPolicy), false, notWitnessed},
		"a controller":                            {cachedShadow(deletedWith(30)), true, notByKubectl},
		"pod GC":                                  {cachedShadow(deletedWith(0)), true, notByKubectl},
		"a controller, and then the collector":    {cachedShadow(deletedWith(30), finalizerPatched), false, noFinalizer},
		"farnode":                                 {cachedShadow(finalizerPatched, deletedWith(0)), true, noFinalizer},
		"it is missing from a list":               {cachedShadow(), true, notWitnessed},
	} {
		if got := whyNotAsked(c.shadow, c.watched); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheTracesOfTheHostsMachineryOverruleARequestLikeKubectls(t *testing.T) {
	for name, c := range map[string]struct {
		shadow, original *corev1.Pod
		isMeant          bool
	}{
		"a pod that runs":                   {cachedShadow(), cachedShadow(), true},
		"one that its own kubelet evicted":  {cachedShadow(failed, disrupted), cachedShadow(failed, disrupted), true},
		"the host preempts or evicts it":    {cachedShadow(disrupted), cachedShadow(), false},
		"the host has given up on its node": {cachedShadow(failed), cachedShadow(), false},
	} {
		if why := whyNotMeant(c.shadow, c.original); (why == "") != c.isMeant {
			t.Errorf("%s: got %q", name, why)
		}
	}
}

func TestOnlyAPersonsSecondDeletionCutsAPodsGraceShort(t *testing.T) {
	stopping := cachedShadow(deletedWith(30))
	for name, c := range map[string]struct {
		grace             int64
		original          *corev1.Pod
		wasGraceful, want bool
	}{
		"the pod runs":                       {0, cachedShadow(), false, true},
		"it has been passed on":              {30, stopping, true, false},
		"force follows":                      {0, stopping, true, true},
		"force answers the pod's own ending": {0, stopping, false, false},
	} {
		if got := needsDelete(cachedShadow(deletedWith(c.grace)), c.original, c.wasGraceful); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheFirstDeletionOfAShadowDecides(t *testing.T) {
	var l deletions
	key := types.NamespacedName{Name: "worker"}
	l.see(key, cachedShadow(deletedWith(30)), true)
	// An earlier release finishes it with a request like kubectl's.
	last := cachedShadow(deletedWith(0), namingAPolicy)
	l.see(key, last, true)
	if got := l.of(key); len(got) != 1 || got[0].ignored != notByKubectl || got[0].shadow != last {
		t.Errorf("got %+v", got)
	}
	next := cachedShadow(deletedWith(30), namingAPolicy, func(p *corev1.Pod) { p.UID = "next" })
	l.see(key, next, true)
	l.forget(key, last)
	if got := l.of(key); len(got) != 1 || got[0].ignored != "" {
		t.Errorf("the next shadow's deletion is %+v", got)
	}
	l.forget(key, next)
	if left := l.originals(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time { return time.Time{} }

func TestDeletionsThatWaitShareAReadOfTheirNamespaceButNoneIsPassedOnByIt(t *testing.T) {
	var reads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		deleted := `"2026-01-01T00:00:00Z"`
		if reads.Add(1) == 1 {
			deleted = "null"
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "deletionTimestamp": %s}}`, deleted)
	}))
	defer server.Close()
	host := &cluster.Host{Clients: cluster.Clients{Core: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}}
	c := &Controller{options: Options{Host: host}, liveNamespaces: cache.NewLRUExpireCacheWithClock(1, stoppedClock{})}
	for range 3 {
		if err := c.recheckNamespace(t.Context(), cachedShadow()); err != nil || reads.Load() != 1 {
			t.Fatalf("%d reads gave %v", reads.Load(), err)
		}
	}
	if err := c.checkNamespace(t.Context(), cachedShadow()); !errors.Is(err, notPassedOnError(noNamespace)) {
		t.Errorf("the read before a pod's deletion gave %v", err)
	}
}
