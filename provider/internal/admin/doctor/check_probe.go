package doctor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// checkProbe runs a real pod on the node, reads its log, and deletes it.
func checkProbe(ctx context.Context, d *Doctor) []Finding {
	if d.Probe == nil {
		return nil
	}
	services := serviceAddresses(d.Config.Network, d.listed, d.Probe.Namespace)
	began := time.Now()
	pod, err := d.Host.Core.CoreV1().Pods(d.Probe.Namespace).Create(ctx, d.Probe.pod(d.Owner.Node, services), metav1.CreateOptions{})
	if err != nil {
		return []Finding{fail("the host refuses it: "+err.Error(), "choose a namespace that you may use with --probe-namespace")}
	}
	findings := judgeProbe(d.followProbe(ctx, pod, began), d.Probe.Addresses, services)
	if len(d.listed) > 0 && len(services) == 0 {
		findings = append(findings, skip("pods of %q may use no listed Service; give --probe-namespace", pod.Namespace).named("probe network"))
	}
	if err := d.Host.Pods().Delete(context.WithoutCancel(ctx), pod, nil); err != nil {
		byHand := fmt.Sprintf("kubectl -n %s delete pod %s", pod.Namespace, pod.Name)
		findings = append(findings, warn("it could not be deleted: "+err.Error(), byHand))
	}
	return findings
}

// probeRun is what became of the pod.
type probeRun struct {
	phase corev1.PodPhase
	took  time.Duration
	// cause is for a pod that has not succeeded, and the log for one that has.
	cause  string
	log    string
	logErr error
}

func (d *Doctor) followProbe(ctx context.Context, pod *corev1.Pod, began time.Time) probeRun {
	pods := d.Host.Core.CoreV1().Pods(pod.Namespace)
	// If the time runs out, the pod as it last was says why.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, d.Probe.Wait, true, func(ctx context.Context) (bool, error) {
		if now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			pod = now
		}
		return kinds.PodOutcome(pod) != kinds.Unfinished, nil
	})
	run := probeRun{phase: pod.Status.Phase, took: time.Since(began)}
	if run.phase != corev1.PodSucceeded {
		run.cause = d.causeOf(ctx, pod)
		return run
	}
	text, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: probeContainer}).DoRaw(ctx)
	run.log, run.logErr = string(text), err
	return run
}

// causeOf says why a pod waits or failed, as farnode status would.
func (d *Doctor) causeOf(ctx context.Context, pod *corev1.Pod) string {
	host := inventory.New(d.Host)
	work, err := host.Of(ctx, &d.Config, nil)
	found := slices.DeleteFunc(work.Workloads, func(w inventory.Workload) bool { return w.Pod.UID != pod.UID })
	if err == nil {
		err = host.Explain(ctx, found)
	}
	switch {
	case err != nil:
		return "why is not known: " + err.Error()
	case len(found) == 0:
		return "why is not known: it has gone"
	}
	return strings.TrimSuffix(found[0].Reason+": "+found[0].Message, ": ")
}

func judgeProbe(run probeRun, addresses, services []string) []Finding {
	if run.phase != corev1.PodSucceeded {
		return []Finding{fail(fmt.Sprintf("it is %s after %s: %s", run.phase, run.took.Round(time.Second), run.cause),
			"do what that says; --probe-image names another image with sh and nc, and --probe-namespace another namespace")}
	}
	findings := []Finding{ok("it ran on the remote in %s", run.took.Round(100*time.Millisecond))}
	lines := strings.Split(run.log, "\n")
	if !slices.Contains(lines, probeHello) {
		return append(findings, fail(fmt.Sprintf("they do not come through the host's API server: %v %s", run.logErr, run.log),
			"mend the certificate check, or the remote's right to pods/log").named("probe logs"))
	}
	findings = append(findings, ok("they come through the host's API server").named("probe logs"))
	for i, address := range addresses {
		reach := ok("the pod reaches %s", address)
		if !slices.Contains(lines, "reached "+strconv.Itoa(i)) {
			reach = fail("the pod does not reach "+address,
				"open it to the remote's pods, or give them another address for it with rewrites.addresses in farnode's config")
		}
		findings = append(findings, reach.named("probe reach"))
	}
	return append(findings, judgeTunnel(run.log, services)...)
}
