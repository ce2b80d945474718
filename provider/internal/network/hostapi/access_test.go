package hostapi

import (
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestOnlyALivePodOfAListedAccountMayActAsItsHostPod(t *testing.T) {
	now, address := time.Now(), netip.MustParseAddr("10.0.0.1")
	graceEnds := func(in time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(in)} }
	shadow := func(account string) func(_, _ *corev1.Pod) {
		return func(host, _ *corev1.Pod) {
			host.Spec.SchedulerName = marks.ShadowScheduler
			host.Annotations = map[string]string{marks.HostAccountAnnotation: account}
		}
	}
	for name, c := range map[string]struct {
		edit func(host, remote *corev1.Pod)
		want result
	}{
		"a running copy":                  {func(_, _ *corev1.Pod) {}, forwarded},
		"one in its init containers":      {func(_, r *corev1.Pod) { r.Status.Phase = corev1.PodPending }, forwarded},
		"one in its grace period":         {func(h, r *corev1.Pod) { h.DeletionTimestamp, r.DeletionTimestamp = graceEnds(time.Hour), graceEnds(0) }, forwarded},
		"a shadow that names the account": {shadow(workflow), forwarded},
		"a shadow that names none":        {shadow(""), refusedAccount},
		"another account":                 {func(h, _ *corev1.Pod) { h.Spec.ServiceAccountName = "admin" }, refusedAccount},
		"another host namespace":          {func(h, _ *corev1.Pod) { h.Namespace = "other" }, refusedAccount},
		"a copy that has succeeded":       {func(_, r *corev1.Pod) { r.Status.Phase = corev1.PodSucceeded }, refusedEnded},
		"a host pod that has failed":      {func(h, _ *corev1.Pod) { h.Status.Phase = corev1.PodFailed }, refusedEnded},
		"a host pod past its grace":       {func(h, _ *corev1.Pod) { h.DeletionTimestamp = graceEnds(-50 * time.Second) }, refusedEnded},
		"a copy past its grace":           {func(_, r *corev1.Pod) { r.DeletionTimestamp = graceEnds(-50 * time.Second) }, refusedEnded},
		"another address":                 {func(_, r *corev1.Pod) { r.Status.PodIPs[0].IP = "10.0.0.2" }, refusedSource},
		"another namespace's relay":       {func(_, r *corev1.Pod) { r.Namespace = "other" }, refusedSource},
		"the address of its node":         {func(_, r *corev1.Pod) { r.Status.HostIP = r.Status.PodIP }, refusedSource},
		"no address yet":                  {func(_, r *corev1.Pod) { r.Status.PodIPs = nil }, failed},
	} {
		pair := newPair("step", address)
		c.edit(pair.Host, pair.Remote)
		got := forwarded
		lists := func(namespace, account string) bool { return namespace == team && account == workflow }
		if refused := judge(pair, sourceKey{borrowed, address}, lists, now, now); refused != nil {
			got = refused.result
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhoeverElseCallsIsToldWhyNotAndGetsNoToken(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*pod)
		code    int
		why     string
		result  result
	}{
		"no token":                 {func(p *pod) { p.token = "" }, 401, "no bearer token", refusedNoToken},
		"a token that is nobody's": {func(p *pod) { p.token = "made-up" }, 401, "does not accept the token", refusedToken},
		"a token bound to no pod": {func(p *pod) {
			write(p.world, &p.users, map[string]authenticationv1.UserInfo{p.token: {Username: "system:serviceaccount:borrowed:default"}})
		}, 403, "bound to no pod", refusedToken},
		"a user who claims a pod": {func(p *pod) {
			write(p.world, &p.users, map[string]authenticationv1.UserInfo{p.token: {Username: "eve", Extra: read(p.world, &p.users)[p.token].Extra}})
		}, 403, "bound to no pod", refusedToken},
		"another pod of the remote account": {(*pod).leaveIndex, 403, "stands for no pod of the host", refusedPod},
		"another pod's token":               {func(p *pod) { p.token = p.addPod("other").token }, 403, "another pod's", refusedSource},
		"an unlisted account":               {func(p *pod) { write(p.world, &p.unlisted, true) }, 403, "does not list the service account team/workflow", refusedAccount},
		"a pod that has ended": {
			func(p *pod) { p.change(func(_, r *corev1.Pod) { r.Status.Phase = corev1.PodFailed }) }, 403, "team/step has ended", refusedEnded,
		},
		"a remote that cannot review": {func(p *pod) { write(p.world, &p.reviewErr, errors.New("timeout")) }, 503, "cannot say whose", failed},
		"an unknown pod while the caches fill": {func(p *pod) {
			p.leaveIndex()
			write(p.world, &p.problem, ErrRefilling)
		}, 503, "cannot tell whether pod borrowed/step runs: farnode is filling", failed},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := w.addPod("step")
				c.arrange(p)
				w.checkRefused(p.get(), c.code, c.why)
				w.checkCounts(read(w, &w.reviews), 0, 0)
				if series := `result="` + string(c.result) + `"} 1`; !strings.Contains(w.scrape(), series) {
					w.Errorf("the metrics lack %s", series)
				}
				if log := w.logged(); !strings.Contains(log, c.why) || strings.Contains(log, "remote-token") {
					w.Errorf("the log has %s", log)
				}
			})
		})
	}
}

func TestANewPodWaitsForTheIndexAndThenForItsAddress(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		p.leaveIndex()
		time.AfterFunc(5*time.Second, func() { p.change(func(_, r *corev1.Pod) { r.Status = corev1.PodStatus{} }) })
		time.AfterFunc(15*time.Second, func() { p.change(func(_, _ *corev1.Pod) {}) })
		w.checkOK(p.get())
	})
}

func TestAnOpenWatchAndAnExecSessionEndWithinAMinuteOfTheirAccess(t *testing.T) {
	for name, end := range map[string]func(*pod){
		"the copy ends":           func(p *pod) { p.change(func(_, r *corev1.Pod) { r.Status.Phase = corev1.PodSucceeded }) },
		"the host pod is gone":    (*pod).leaveIndex,
		"the account is unlisted": func(p *pod) { write(p.world, &p.unlisted, true) },
		"the leader steps down":   func(p *pod) { p.stop() },
		"the caches never fill":   func(p *pod) { write(p.world, &p.problem, ErrRefilling) },
		"its grace runs out": func(p *pod) {
			p.change(func(h, _ *corev1.Pod) { h.DeletionTimestamp = new(metav1.Now()) })
		},
		"the remote is out of reach": func(p *pod) {
			const timeToNotice = 23 * time.Second
			time.AfterFunc(timeToNotice, func() { write(p.world, &p.problem, errors.New("no route")) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := w.addPod("step")
				streams := p.openStreams()
				end(p)
				time.Sleep(59 * time.Second)
				if open := streams.open.Load(); open != 0 {
					w.Errorf("%d ends of streams are still open", open)
				}
				if r := p.get(); r.code == http.StatusOK {
					w.Error("a new request got through")
				}
			})
		})
	}
}

func TestStreamsOutlastTheirTokensAReloadAndAnotherPod(t *testing.T) {
	inWorld(t, func(w *world) {
		p, other := w.addPod("step"), w.addPod("other")
		w.checkOK(other.get())
		streams := p.openStreams()
		other.leaveIndex()
		write(w, &w.users, nil)
		write(w, &w.problem, ErrRefilling)
		p.leaveIndex()
		time.Sleep(1500 * time.Millisecond)
		p.change(func(_, _ *corev1.Pod) {})
		time.Sleep(45 * time.Second)
		write(w, &w.problem, nil)
		time.Sleep(2 * time.Hour)
		if open := streams.open.Load(); open != streamEnds {
			w.Errorf("only %d ends of streams are open", open)
		}
	})
}

func TestReviewsAndTokensAreSharedAndRenewedWithNoRequestWaiting(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		write(w, &w.latency, time.Second)
		for _, r := range together(20, p.get) {
			w.checkOK(r)
		}
		w.checkCounts(1, 1, 20)

		first := w.lastReceived().Header.Get("Authorization")
		for range 60 {
			time.Sleep(10 * time.Second)
			began := time.Now()
			if w.checkOK(p.get()); time.Since(began) > 0 {
				w.Fatalf("a request waited for %s", time.Since(began))
			}
		}
		time.Sleep(time.Second)
		w.checkCounts(21, 3, 80)
		if w.lastReceived().Header.Get("Authorization") == first {
			w.Error("the host still gets a token that has expired")
		}
	})
}

func TestAFailedRenewalIsOutlastedButARevokedTokenIsNot(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.addPod("step")
		w.checkOK(p.get())
		write(w, &w.latency, time.Millisecond)
		write(w, &w.reviewErr, errors.New("timeout"))
		for range 3 {
			time.Sleep(reviewRenewal)
			w.checkOK(p.get())
		}
		time.Sleep(time.Second)
		write(w, &w.users, nil)
		write(w, &w.reviewErr, nil)
		w.checkOK(p.get())
		time.Sleep(time.Second)
		w.checkRefused(p.get(), 401, "does not accept the token")
	})
}

func TestAConnectionServesOnePod(t *testing.T) {
	inWorld(t, func(w *world) {
		p, successor := w.addPod("step"), w.addPod("next")
		w.checkOK(p.get())
		successor.change(func(_, r *corev1.Pod) { r.Status = p.pair.Remote.Status })
		p.token = successor.token
		w.checkRefused(p.get(), 403, "this connection is another pod's")
	})
}
