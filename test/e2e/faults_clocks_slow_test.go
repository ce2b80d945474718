//go:build slow

package e2e

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestNothingRestsOnTheRemotesClockAgreeing(t *testing.T) {
	parallel(t)
	skewed := func(name string, ahead time.Duration, test func(*rig)) {
		t.Run(name, func(t *testing.T) {
			defer parallelPart(t)()
			test(playedRig(t, setup{otherRights: true, before: func(r *rig, _ *sandbox.FarnodeOptions) { r.link.Skew(ahead) }}))
		})
	}
	skewed("a job that came and went is not run again", -time.Hour, func(r *rig) {
		r.crashAsJobIsCreated("traced", true)
		r.playEventOfJob("traced", "SuccessfulCreatePod")
		r.removeCopyOfJob("traced")
		r.forgetHistory()
		r.farnode.Restart()
		r.awaitJob("traced", "Failed/Lost")
		r.equal("copies made", r.creations(""), 1)
	})
	skewed("a late create starts nothing", -time.Hour, (*rig).checkALateCreateStartsNothing)
	skewed("an operator that is missing is named", time.Hour, func(r *rig) {
		r.createJob("job")
		r.awaitEvent("job", "NoOperator", "")
	})
	skewed("an event has the host's time", time.Hour, func(r *rig) {
		r.createJob("job")
		r.playJob("job", "Running")
		r.awaitJob("job", "Running")
		r.playEventOfJob("job", "Noted")
		r.awaitEvent("job", "Noted", "")
		events, err := r.host.Client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "reason=Noted"})
		r.must(err)
		r.equal("how far its time is off", time.Until(events.Items[0].LastTimestamp.Time).Round(10*time.Minute), time.Duration(0))
		r.shell().awaitFinding("clocks", "warn", "ahead of the host's", r.outsideFlags()...)
	})
}

// To farnode the host seems an hour ahead, so what it stamps with the host's time is an hour ahead for the test.
func TestFarnodeStampsWhatItWritesWithTheHostsTime(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		var link *sandbox.Link
		linkToHost(&link)(r, options)
		link.Skew(time.Hour)
	}})
	r.create("waits", "true", mountingSecret("absent"))
	r.awaitEvent("waits", "MissingReference", "")
	events, err := r.host.Client.CoreV1().Events(r.namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=MissingReference"})
	r.must(err)
	r.equal("how far an event is ahead", time.Until(events.Items[0].LastTimestamp.Time).Round(10*time.Minute), time.Hour)
	lease, err := r.host.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "farnode-"+r.node, metav1.GetOptions{})
	r.must(err)
	r.equal("how far the leader's lease is ahead", time.Until(lease.Spec.RenewTime.Time).Round(10*time.Minute), time.Hour)
}

func (r *rig) playEventOfJob(name, reason string) {
	r.Helper()
	job, err := r.remoteJob(name)
	r.must(err)
	r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: Event, metadata: {name: `+name+`.1}, reason: `+reason+`,
  involvedObject: {kind: TFJob, name: `+name+`, namespace: `+r.remoteNamespace+`, uid: `+string(job.GetUID())+`}}`)
}
