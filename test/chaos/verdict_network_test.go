package chaos

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	// recoveryTimeout has room for the failovers and new relays that later faults cause before the network is back.
	recoveryTimeout = time.Minute
	// relaysPerHost is farnode's default.
	relaysPerHost = 2
	// alone is the schedule of the network faults that strike when all others are over.
	alone = "network alone"
)

func isRelay(pod corev1.PodSpec) bool {
	return len(pod.Containers) == 1 && pod.Containers[0].Image == sandbox.RelayImage
}

// awaitRecovery reports whether new connections have come to work in both directions in time.
func (s *installation) awaitRecovery(since time.Time) bool {
	for time.Since(since) < recoveryTimeout && pause(s.ctx, 100*time.Millisecond) {
		if _, recovered := s.connections.Recovery(s.host.Name, since); recovered {
			return true
		}
	}
	return false
}

// unrecovered returns the faults, of any schedule, after which the network has not worked again in time.
func (r *run) unrecovered() (findings []check.Finding) {
	for _, e := range r.injected.entries {
		took, recovered := r.connections.Recovery(e.host, e.to)
		if !recovered || r.injected.timeWithoutOutage(e.host, e.to, e.to.Add(took)) > recoveryTimeout {
			findings = append(findings, check.Finding{Count: check.Unrecovered, Why: e.String()})
		}
	}
	return findings
}

// miscounted compares what the network keeps in the clusters with what it needs while it is on, or with nothing.
func (r *run) miscounted(on bool) (findings []check.Finding) {
	want := func(what string, got, needed int) {
		if !on {
			needed = 0
		}
		if got != needed {
			why := fmt.Sprintf("there are %d %s, and should be %d", got, what, needed)
			findings = append(findings, check.Finding{Count: check.Miscounted, Why: why})
		}
	}
	core, hosts, trafficPods := r.remote.Client.CoreV1(), len(r.hosts), 0
	for _, namespace := range r.remoteNamespaces() {
		pods, podsErr := core.Pods(namespace).List(r.Context(), metav1.ListOptions{})
		services, servicesErr := core.Services(namespace).List(r.Context(), metav1.ListOptions{})
		r.must(errors.Join(podsErr, servicesErr))
		trafficPods += countIf(pods.Items, func(p corev1.Pod) bool { return p.Labels[trafficLabel] != "" })
		// A namespace that the config has left may have relays for as long as it holds any copy.
		if on && namespace != r.name {
			continue
		}
		want("relays", countIf(pods.Items, func(p corev1.Pod) bool { return isRelay(p.Spec) }), hosts*relaysPerHost)
		want("ready relays", countIf(pods.Items, func(p corev1.Pod) bool { return isRelay(p.Spec) && isReady(p) }), hosts*relaysPerHost)
		want("stand-ins", countIf(services.Items, func(s corev1.Service) bool { return s.Spec.Ports[0].Port == storePort }), hosts)
	}
	want("copies of traffic pods", trafficPods, hosts)
	for _, s := range r.installations {
		endpointSlices, err := player.Slices(r.Context(), s.host.Client, r.name, s.trafficName())
		r.must(err)
		want("EndpointSlices on "+s.host.Name, len(endpointSlices), 1)
	}
	return findings
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func countIf[T any](items []T, match func(T) bool) (count int) {
	for _, item := range items {
		if match(item) {
			count++
		}
	}
	return count
}

// judgeNetwork comes after judge, because it turns the network off, and a reload could clear away what that must count.
func (r *run) judgeNetwork(v *verdict) {
	v.Findings = slices.Concat(v.Findings, r.connections.Findings(), r.unrecovered(), r.miscounted(true))
	if !r.aimed {
		r.turnNetworkOff()
		r.drain(func() int { return len(r.miscounted(false)) })
		v.Findings = append(v.Findings, r.miscounted(false)...)
	}
	verified, broken, strangers := r.connections.Totals()
	r.Logf("%d connections verified, %d broken in plain sight, %d of strangers%s", verified, broken, strangers, v.Tally(check.NetworkCounts))
	r.logRecoveries()
	if strangers == 0 {
		r.Error("the run proves nothing of strangers: none reached a relay")
	}
}

func (r *run) turnNetworkOff() {
	for _, s := range r.installations {
		r.must(s.host.Client.AppsV1().ReplicaSets(r.name).Delete(r.Context(), s.trafficName(), metav1.DeleteOptions{}))
		off := r.usualConfig()
		off.network = ""
		r.must(s.writeConfig(off))
	}
}

func (r *run) logRecoveries() {
	var all []time.Duration
	for _, e := range r.injected.entries {
		took, recovered := r.connections.Recovery(e.host, e.to)
		if !recovered {
			continue
		}
		if e.schedule == alone {
			r.Logf("after %s alone, the network of %s was back in %.1f s", e.fault, e.host, took.Seconds())
		}
		all = append(all, took)
	}
	slices.Sort(all)
	if len(all) > 0 {
		r.Logf("after any fault, the network was back in %.1f s at the median, and %.1f s at most",
			all[len(all)/2].Seconds(), slices.Max(all).Seconds())
	}
}
