package services

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestAServiceIsCopiedWhileItSelectsAForwardedPod(t *testing.T) {
	web := &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}
	pod := func(app string) *cluster.PodEntry {
		return cluster.NewEntry(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}})
	}
	for name, c := range map[string]struct {
		source *corev1.Service
		pods   []*cluster.PodEntry
		want   bool
	}{
		"one of two pods": {web, []*cluster.PodEntry{pod("db"), pod("web")}, true},
		"only other pods": {web, []*cluster.PodEntry{pod("db")}, false},
		"no pods":         {web, nil, false},
		"an ExternalName": {&corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}}, []*cluster.PodEntry{pod("db")}, true},
	} {
		if got := selectsAny(c.source, c.pods); got != c.want {
			t.Errorf("%s: wanted is %t", name, got)
		}
	}
}

func TestAnIdleCopyKeepsItsAddressForAWhile(t *testing.T) {
	for name, c := range map[string]struct {
		idle                    time.Duration
		sourceExists, podsKnown bool
		want                    time.Duration
	}{
		"its pods are being replaced": {10 * time.Second, true, true, idleTimeout - 10*time.Second},
		"they did not come back":      {idleTimeout, true, true, 0},
		"its source has gone":         {0, false, true, 0},
		"the pods are not known":      {time.Hour, false, false, time.Second},
	} {
		if got := retireDelay(c.idle, c.sourceExists, c.podsKnown); got != c.want {
			t.Errorf("%s: it stays for %s, want %s", name, got, c.want)
		}
	}
}
