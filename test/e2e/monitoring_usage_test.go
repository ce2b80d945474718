package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// playWorker gives a TFJob's copy a pod of the same name, and waits for its shadow.
func (r *rig) playWorker(job, limits string) {
	r.Helper()
	kind := routingKind{r, sandbox.TFJob}
	kind.awaitShadowOf(r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: %[1]s, uid: %[2]s, controller: true}]},
  spec: {schedulerName: nobody, containers: [{name: main, image: none, resources: {limits: %[3]s}}]}}`,
		job, kind.awaitForwarded(job).GetUID(), limits))[0])
}

// playRun says when a pod of the remote that has no node ran. With the zero end, it still does.
func (r *rig) playRun(name string, start, end time.Time) {
	r.Helper()
	phase, state := "Running", fmt.Sprintf("running: {startedAt: %q}", start.Format(time.RFC3339))
	if !end.IsZero() {
		phase = "Succeeded"
		state = fmt.Sprintf("running: null, terminated: {exitCode: 0, startedAt: %q, finishedAt: %q}",
			start.Format(time.RFC3339), end.Format(time.RFC3339))
	}
	parityPatchCopy(r, name, "status: {phase: "+phase+", containerStatuses: [{name: main, state: {"+state+"}}]}", "status")
}

// awaitWatermark waits until usage has been counted beyond a time, and returns the next whole second.
func (r *rig) awaitWatermark(beyond time.Time) time.Time {
	r.Helper()
	sandbox.Eventually(r, func() error {
		lease, err := r.host.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(r.Context(), "farnode-"+r.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		mark, err := time.Parse(time.RFC3339, lease.Annotations["farnode.dev/counted-until"])
		return cmp.Or(err, wantThat(mark.After(beyond), "usage is counted only until %s", mark))
	})
	return time.Now().Truncate(time.Second).Add(time.Second)
}

// increases are what Prometheus would make of one process's usage counters, by the words of their names and labels.
type increases struct {
	address string
	last    map[string]float64
}

func increasesOf(f *sandbox.Farnode) increases {
	return increases{f.MetricsAddress, map[string]float64{}}
}

var usageSeries = regexp.MustCompile(`(?m)^farnode_usage_(\w+?)_\w+{cluster="[^"]+",host_namespace="[^"]+",kind="(\w+)"(?:,resource="(.+)")?} (.+)`)

func (i increases) scrape(r *rig) {
	r.Helper()
	_, served := r.fetch(http.DefaultClient, "http://"+i.address+"/metrics", "")
	for _, match := range usageSeries.FindAllStringSubmatch(served, -1) {
		name := match[2] + " " + cmp.Or(match[3], match[1])
		value, err := strconv.ParseFloat(match[4], 64)
		r.must(err)
		last, isKnown := i.last[name]
		hidesSome := !isKnown && value > 0
		if hidesSome || value < last {
			r.Fatalf("%s goes from %v to %v", name, i.last, value)
		}
		i.last[name] = value
	}
}

// await waits until a counter has reached an amount.
func (i increases) await(r *rig, name string, least float64) float64 {
	r.Helper()
	sandbox.Eventually(r, func() error {
		i.scrape(r)
		return wantThat(i.last[name] > least-1e-6, "%s is below %v in %v", name, least, i.last)
	})
	return i.last[name]
}

func TestUsageIsCountedOnceAcrossAReloadARestartAndAFailover(t *testing.T) {
	parallel(t)
	r, another := replicated(t)
	const long = "Pod example.com/long"
	r.createJob("job")
	r.playWorker("job", "{cpu: 2, amd.com/gpu: 4}")
	for name, limits := range map[string]string{"long": "{example.com/long: 1}", "short": "{cpu: 500m, memory: 1Ki}"} {
		parityPod{spec: parityIdle, main: "resources: {limits: " + limits + "}"}.create(r, name)
		r.awaitCopy(name)
	}
	start := r.awaitWatermark(time.Time{})
	r.playRun("long", start, time.Time{})
	r.playRun("short", start, start.Add(2*time.Second))
	r.playRun("job", start, start.Add(time.Second))
	r.awaitPhase("short", corev1.PodSucceeded)
	r.awaitPhase("job", corev1.PodSucceeded)
	r.deletePods("short")
	r.reconfigure("capacity: {cpu: 100}\n")

	first := increasesOf(r.farnode)
	first.await(r, long, 3)
	for name, want := range map[string]float64{"Pod cpu": 1, "Pod memory": 2048, "TFJob cpu": 2, "TFJob amd.com/gpu": 4} {
		r.equal(name, fmt.Sprintf("%.3f", first.await(r, name, want)), fmt.Sprintf("%.3f", want))
	}

	r.farnode.Restart()
	r.awaitStandby(r.farnode)
	second := increasesOf(r.farnode)
	second.await(r, long, 1)

	standby := another()
	r.awaitStandby(standby)
	second.scrape(r)
	r.farnode.Freeze()
	// The pod ends while nobody leads, and the host shows it as running until the standby has caught up.
	frozen := time.Now()
	end := frozen.Truncate(time.Second).Add(2 * time.Second)
	r.playRun("long", start, end)
	third := increasesOf(standby)
	third.await(r, long, end.Sub(frozen).Seconds())
	r.farnode.Thaw()
	sandbox.Eventually(t, func() error {
		return wantThat(strings.Contains(r.farnode.Log(), "no longer the leader"), "it still leads")
	})
	r.awaitWatermark(end.Add(2 * time.Second))
	second.scrape(r)
	third.scrape(r)

	counted, ran := first.last[long]+second.last[long]+third.last[long], end.Sub(start).Seconds()
	t.Logf("the pod ran for %v s, and is counted for %.3f s", ran, counted)
	r.equal("a second is counted twice", counted > ran+1e-6, false)
	r.equal("the counters of the later leaders", []int{len(second.last), len(third.last)}, []int{1, 1})
}
