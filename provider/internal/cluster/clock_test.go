package cluster

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestAServersClockIsLearntFromItsAnswers(t *testing.T) {
	const roundTrip = 20 * time.Millisecond
	for name, c := range map[string]struct {
		// skews are how far the server is ahead, for twenty answers each.
		skews  []time.Duration
		within time.Duration
	}{
		"clocks that agree lose no precision": {[]time.Duration{0}, 0},
		"a server that is ahead":              {[]time.Duration{time.Hour + 300*time.Millisecond}, 200 * time.Millisecond},
		"a server that is behind":             {[]time.Duration{-time.Hour - 300*time.Millisecond}, 200 * time.Millisecond},
		"a server whose clock is put right":   {[]time.Duration{time.Hour, 0}, 200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			clock, now := &Clock{}, time.Unix(1_800_000_000, 0)
			for _, skew := range c.skews {
				for range 20 {
					now = now.Add(1130 * time.Millisecond)
					clock.observe(now.Add(skew-roundTrip/2).Truncate(time.Second), now.Add(-roundTrip), now)
				}
				if behind := now.Add(skew).Sub(clock.at(now)); behind < 0 || behind > c.within {
					t.Errorf("with a skew of %s, the clock is %s behind the server's", skew, behind)
				}
			}
		})
	}
}

func TestASlowAnswerDoesNotReadAsSkew(t *testing.T) {
	const delay = 40 * time.Second
	sent := time.Unix(1_800_000_000, 50_000_000)
	for _, skew := range []time.Duration{0, -100 * time.Millisecond, 100 * time.Millisecond, -3 * time.Second} {
		for _, answeredAfter := range []time.Duration{0, delay / 2, delay} {
			clock, received := &Clock{}, sent.Add(delay)
			clock.observe(sent.Add(answeredAfter+skew).Truncate(time.Second), sent, received)
			if off := clock.at(received).Sub(received.Add(skew)); off.Abs() > max(skew.Abs(), 2*time.Second) {
				t.Errorf("with a skew of %s and a date from after %s, the clock is off by %s", skew, answeredAfter, off)
			}
		}
	}
}

func TestAClustersTimeIsThatOfItsAPIServerAndNotOfAFailingProxy(t *testing.T) {
	for status, want := range map[int]time.Duration{http.StatusOK: time.Hour, http.StatusUnauthorized: time.Hour, http.StatusBadGateway: 0} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(status)
		}))
		t.Cleanup(server.Close)
		host, err := HostAt(&rest.Config{Host: server.URL}, 10)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = host.Version(t.Context()) // Only the answer's header matters.
		if got := time.Until(host.Now()).Round(10 * time.Minute); got != want {
			t.Errorf("after a %d, the host's time is %s ahead, want %s", status, got, want)
		}
	}
}
