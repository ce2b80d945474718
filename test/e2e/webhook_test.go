package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTheWebhookSetsManagedByInEachKindsOwnPlace(t *testing.T) {
	parallel(t)
	host, east, _ := rayAndSparkClusters(t)
	host.InstallCRDs(t, sandbox.TFJob)
	east.InstallCRDs(t, sandbox.TFJob)
	r := newRig(t, setup{plugins: "spark,tensorflow", before: routingWithWebhook})
	spark, tensorflow := routingKind{r, sandbox.SparkApplication}, routingKind{r, sandbox.TFJob}
	for _, c := range []struct {
		jobs     routingKind
		manifest func(name string) string
		path     string
	}{
		{spark, func(name string) string { return routingSparkJob(name, routingSelected, "") }, "spec.managedBy"},
		{tensorflow, func(name string) string { return tensorflow.trainingJob(name, "") }, "spec.runPolicy.managedBy"},
	} {
		routingAwaitAdmission(r, host, r.namespace, c.jobs.kind.Resource, c.manifest("probe"), "multikueue")
		// The host admits a job unchanged if a busy machine stalls the webhook, so each attempt makes a new one.
		var name string
		attempts := 0
		sandbox.Eventually(t, func() error {
			attempts++
			name = fmt.Sprint("job-", attempts)
			r.apply(c.manifest(name))
			job, err := c.jobs.source(name)
			if err != nil {
				return err
			}
			got := c.jobs.field(job, c.path)
			return wantThat(strings.Contains(got, "kueue.x-k8s.io/multikueue"), "%s of %s is %s", c.path, name, got)
		})
		r.equal(c.path+" of the copy", c.jobs.field(c.jobs.awaitForwarded(name), c.path), "null")
	}
}

func TestAPodThatPassesTheWebhookRunsInItsFirstGeneration(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{before: routingWithWebhook})
	const raised = "farnode.dev/outage-grace:3600"
	for _, field := range []string{"nodeSelector: {" + routingSelected + "}", "nodeName: $NODE"} {
		routingAwaitAdmission(r, r.host, r.namespace, routingPods, strings.Replace(routingPod("probe", ""), "schedulerName: none", field, 1), raised)
	}
	local := r.create("local", "", func(p *corev1.Pod) { p.Spec.NodeSelector, p.Spec.SchedulerName = nil, "none" })
	r.equal("the toleration of the host's own pod", *local.Spec.Tolerations[1].TolerationSeconds, 300)

	// The host admits a pod unchanged if a busy machine stalls the webhook, so each attempt makes a new one.
	var name string
	attempts := 0
	sandbox.Eventually(t, func() error {
		attempts++
		name = fmt.Sprint("pod-", attempts)
		seconds := *r.create(name, untilStopped).Spec.Tolerations[1].TolerationSeconds
		return wantThat(seconds == 3600, "%s outlasts farnode by %d s", name, seconds)
	})
	r.equal("the generation", r.awaitPhase(name, corev1.PodRunning).Generation, 1)
	copied, err := r.remotePod(name)
	r.must(err)
	r.equal("the copy's tolerations", fmt.Sprint(tolerationsOf(copied)), "[not-ready=300 unreachable=300]")
}

const refusedWhileDown = "retry-when-its-farnode-is-up"

// probeRouting creates a routed pod as a dry run, again and again. The result stops that, and fails the test if one was not routed.
func (r *rig) probeRouting() (stop func()) {
	// The host gives up on a webhook after this long, and a busy machine can stall one for longer.
	const webhookTimeout = 3 * time.Second
	ctx, cancel := context.WithCancel(r.Context())
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	var probing sync.WaitGroup
	probing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			began := time.Now()
			created, err := r.host.Client.CoreV1().Pods(r.namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			excused := ctx.Err() != nil || time.Since(began) >= webhookTimeout
			switch {
			case err == nil && created.Spec.NodeSelector["farnode.dev/cluster"] != r.node:
				r.Error("a routed pod was left to run on the host")
				return
			case err != nil && !excused:
				r.Errorf("a routed pod was refused: %v", err)
				return
			}
		}
	})
	stop = func() { cancel(); probing.Wait() }
	r.Cleanup(stop)
	return stop
}

// awaitWebhookReplicas waits until that many have their entries. One that starts or takes the lead removes the others' for a moment.
func (r *rig) awaitWebhookReplicas(count int) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		stored, err := r.host.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().
			Get(r.Context(), "farnode-"+r.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		addresses := map[string]bool{}
		for _, entry := range stored.Webhooks {
			address, _, _ := strings.Cut(strings.TrimPrefix(*entry.ClientConfig.URL, "https://"), "/")
			addresses[address] = true
		}
		return wantThat(len(addresses) == count, "the webhook has entries for %v, want %d replicas", addresses, count)
	})
}

func TestARoutedPodIsRefusedOnlyWhileEveryReplicaIsDown(t *testing.T) {
	parallel(t)
	host := box.Cluster(t, "host")
	namespace, later := sandbox.Namespace(t, host), sandbox.Namespace(t, host)
	config := func(port int, namespaces string) string {
		return fmt.Sprintf("%swebhook: {enabled: true, port: %d}\nroutes: [{plugins: [pod], namespaces: [%s]}]", configHeader, port, namespaces)
	}
	var options sandbox.FarnodeOptions
	port := sandbox.FreePort()
	r := newRig(t, setup{namespace: namespace, before: func(r *rig, o *sandbox.FarnodeOptions) {
		routingWithWebhook(r, o)
		o.Config = config(port, namespace)
		options = *o
	}})
	awaitAnswer := func(namespace, pod, answer string) {
		t.Helper()
		routingAwaitAdmission(r, host, namespace, routingPods, pod, answer)
	}
	plain, routed := routingPod("plain", ""), "farnode.dev/cluster:"+r.node
	// A pod that is routed while one replica hangs shows that the host knows the other.
	awaitStandbyOf := func(leader, standby *sandbox.Farnode) {
		t.Helper()
		r.awaitStandby(standby)
		leader.Freeze()
		awaitAnswer(namespace, plain, routed)
		leader.Thaw()
		r.awaitWebhookReplicas(2)
	}
	awaitAnswer(namespace, plain, routed)
	stopProbing := r.probeRouting()

	r.must(os.WriteFile(r.farnode.ConfigFile+".new", []byte(config(port, namespace+", "+later)), 0o600))
	r.must(os.Rename(r.farnode.ConfigFile+".new", r.farnode.ConfigFile))
	awaitAnswer(later, plain, routed)

	options.Config = config(sandbox.FreePort(), namespace)
	first, second := r.farnode, box.StartFarnode(t, options)
	awaitStandbyOf(first, second)
	r.equal("the exit code", first.Stop(), 0)
	sandbox.Eventually(t, func() error {
		return wantThat(strings.Contains(second.Log(), "msg=leading"), "the standby does not lead")
	})

	first.Restart()
	awaitStandbyOf(second, first)
	second.Kill()
	awaitAnswer(namespace, plain, routed)
	stopProbing()

	first.Kill()
	r.kubectl("delete", "node", r.node)
	awaitAnswer(namespace, plain, refusedWhileDown)
	with := func(field string) string { return strings.Replace(plain, "schedulerName: none", field, 1) }
	awaitAnswer(namespace, with("nodeSelector: {"+routingSelected+"}"), passedAdmission)
	deployment := r.objectsIn(r.shell().do("join", r.node, "--dry-run=host"))["Deployment farnode/farnode-"+r.node]
	affinity := routingKind{rig: r}.field(&unstructured.Unstructured{Object: deployment}, "spec.template.spec.affinity")
	awaitAnswer(namespace, with("affinity: "+affinity), passedAdmission)

	r.revokeHostRights()
	awaitAnswer(namespace, plain, passedAdmission)
}
