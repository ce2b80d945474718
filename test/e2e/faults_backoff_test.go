package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAnAttemptThatWritesOnTheHostStillBacksOff(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	// Only the dry runs pass, so each attempt records its intent and takes it back.
	var attempts atomic.Int32
	r.link.Hook(func(e *sandbox.Exchange) {
		if isCreateOfJob(e, "job") {
			attempts.Add(1)
			e.Answer(http.StatusForbidden)
		}
	})
	r.createJob("job")
	r.awaitJob("job", "Created/RemoteForbidden")
	attempts.Store(0)
	sandbox.Consistently(t, 3*time.Second, func() error {
		return wantThat(attempts.Load() < 10, "farnode has made %d attempts", attempts.Load())
	})
	r.link.Hook(nil)
	r.playJob("job", "Succeeded")
	r.awaitJob("job", "Succeeded")
}

func TestWithoutTheFinalizerABusyRemoteLosesNoJob(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{config: "remote: {finalizer: false}\n"})
	// client-go tries eleven times, a second apart, which outlasts the lease. So the create ends with a timeout, and not with the 429.
	var refusals atomic.Int32
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "create" && e.Object.Resource == "tfjobs" && refusals.Add(1) <= 13 {
			e.Answer(http.StatusTooManyRequests)
		}
	})
	r.createJob("patient")
	sandbox.Eventually(t, func() error { return wantThat(refusals.Load() > 0, "no create has been tried") })
	r.kubectl("label", "tfjob", "patient", "written=meanwhile")
	r.playJob("patient", "Succeeded")
	r.awaitJob("patient", "Succeeded")
}
