package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const playedReady = `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`

// applyBudget makes or replaces a budget for the pods whose label app is its name.
func (r *rig) applyBudget(app, spec string) {
	r.Helper()
	r.apply(fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s},
  spec: {selector: {matchLabels: {app: %[1]s}}, %[2]s}}`, app, spec))
}

func (r *rig) applyReplicas(app string, count int, scheduler string) []corev1.Pod {
	r.Helper()
	r.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {nodeSelector: {farnode.dev/cluster: $NODE}, schedulerName: %[3]s,
    containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, %[4]q]}]}}}}`, app, count, scheduler, untilStopped))
	return r.awaitCopies("app="+app, count)
}

// playReady makes a copy that has no node healthy, and waits until the host shows that.
func (r *rig) playReady(name string) {
	r.Helper()
	r.awaitCopy(name)
	parityPatchCopy(r, name, playedReady, "status")
	r.awaitPod(name, isPodReady)
}

func (r *rig) budgetTwin(budget string) (*policyv1.PodDisruptionBudget, error) {
	list, err := r.remote.Client.PolicyV1().PodDisruptionBudgets(r.remoteNamespace).List(r.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, twin := range list.Items {
		if strings.HasPrefix(twin.Name, budget+"-fn") {
			return &twin, nil
		}
	}
	return nil, apierrors.NewNotFound(policyv1.Resource("poddisruptionbudgets"), budget)
}

// twinAllows says what the remote's disruption controller has made of a twin, such as "1 of 3".
func (r *rig) twinAllows(budget string) string {
	twin, err := r.budgetTwin(budget)
	switch {
	case err != nil:
		return err.Error()
	case twin.Status.ObservedGeneration < twin.Generation:
		return "not counted yet"
	}
	return fmt.Sprintf("%d of %d", twin.Status.DisruptionsAllowed, twin.Status.CurrentHealthy)
}

func (r *rig) awaitTwinAllows(budget, want string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := r.twinAllows(budget)
		return wantThat(got == want, "the twin of %s on %s allows %s, want %s", budget, r.remote.Name, got, want)
	})
}

// evictOnRemote does what a drain does. A typed client would wait 10 s after a refusal that asks for that.
func (r *rig) evictOnRemote(pod string, dryRun ...string) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun}}
	return r.remote.Client.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(r.remoteNamespace).
		Resource("pods").Name(pod).SubResource("eviction").Body(eviction).MaxRetries(0).Do(r.Context()).Error()
}

func (r *rig) awaitEviction(pod string, dryRun ...string) {
	r.Helper()
	sandbox.Eventually(r, func() error { return r.evictOnRemote(pod, dryRun...) })
}

func (r *rig) checkEvictionRefused(pod string) {
	r.Helper()
	if err := r.evictOnRemote(pod); !apierrors.IsTooManyRequests(err) {
		r.Fatalf("evicting %s on %s gave %v, want a refusal by a budget", pod, r.remote.Name, err)
	}
}

func TestABudgetHoldsWhenTheRemoteIsDrained(t *testing.T) {
	parallel(t)
	isForBudgets := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "poddisruptionbudgets") }
	r := playedRig(t, setup{otherRights: true, before: func(r *rig, o *sandbox.FarnodeOptions) {
		r.remoteUser = r.remote.ServiceAccount(r, r.remoteNamespace, "borrower", slices.DeleteFunc(box.RemoteRules(r), isForBudgets)...)
		o.RemoteKubeconfig = r.remoteUser.Kubeconfig
	}})
	var web []corev1.Pod
	r.runSteps(
		step{"without the right the pods run, and the budget says what to grant", func(r *rig) {
			web = r.applyReplicas("web", 4, "nobody")
			r.equal("the requests for budgets while the host has none", r.budgetRequests(func(sandbox.AuditEvent) bool { return true }), 0)
			r.applyBudget("web", "maxUnavailable: 2")
			r.awaitEvent("web", "BudgetNotEnforced", "let farnode get, list, watch, create, update and delete poddisruptionbudgets.policy")
			for _, pod := range web {
				r.playReady(pod.Name)
			}
			r.equal("the lines in the log", strings.Count(r.farnode.Log(), "it does not hold when"), 1)
			r.remote.Grant(r, r.remoteUser, r.remoteNamespace, box.RemoteRules(r)...)
		}},
		step{"maxUnavailable and a percentage become whole numbers", func(r *rig) {
			r.awaitTwinAllows("web", "2 of 4")
			r.applyBudget("web", "minAvailable: 60%")
			r.awaitTwinAllows("web", "1 of 4")
		}},
		step{"the remote's own pod is neither counted nor held", func(r *rig) {
			r.applyBudget("web", "minAvailable: 4")
			r.remote.Apply(r, r.remoteNamespace, r.expand(`{apiVersion: v1, kind: Pod, metadata: {name: owners, labels: {app: web}},
  spec: {schedulerName: nobody, containers: [{name: main, image: "$BUSYBOX"}]}}`))
			parityPatchCopy(r, "owners", playedReady, "status")
			r.awaitTwinAllows("web", "0 of 4")
			r.checkEvictionRefused(web[0].Name)
			r.must(r.evictOnRemote("owners"))
		}},
		step{"a replica on the host's real node counts while it is there", func(r *rig) {
			box.NeedNodes(r.T)
			r.create("local", untilStopped, func(p *corev1.Pod) { p.Labels, p.Spec.NodeSelector = map[string]string{"app": "web"}, nil })
			r.awaitTwinAllows("web", "1 of 4")
			r.awaitEviction(web[0].Name, metav1.DryRunAll)
			r.deletePods("local")
			r.awaitTwinAllows("web", "0 of 4")
			r.checkEvictionRefused(web[0].Name)
		}},
		step{"nothing is written at rest", func(r *rig) {
			before := r.budgetRequests(sandbox.AuditEvent.IsWrite)
			sandbox.Consistently(r, 4*time.Second, func() error { return wantThat(r.twinAllows("web") == "0 of 4", "the twin has changed") })
			r.equal("the writes", r.budgetRequests(sandbox.AuditEvent.IsWrite), before)
		}},
		step{"a drain of real pods ends, and never takes two at once", drainRealPods},
		step{"an operator's pods are held by the budget of their shadows", holdOperatorPods},
		step{"a farnode that is stopped closes its twins", func(r *rig) {
			r.applyBudget("web", "minAvailable: 3")
			r.awaitTwinAllows("web", "1 of 4")
			r.farnode.Stop()
			// It gives up after 2 s, which a busy machine can take, and then says so.
			if !strings.Contains(r.farnode.Log(), "stay open until farnode is back") {
				r.checkEvictionRefused(web[0].Name)
			}
			r.farnode.Restart()
			r.awaitTwinAllows("web", "1 of 4")
		}},
		step{"a budget that goes while farnode is down loses its twin, but not a clone of that", func(r *rig) {
			twin, err := r.budgetTwin("web")
			r.must(err)
			r.equal("its controller", metav1.GetControllerOf(twin).Kind, "ConfigMap")
			budgets := r.remote.Client.PolicyV1().PodDisruptionBudgets(r.remoteNamespace)
			twin.ObjectMeta = metav1.ObjectMeta{Name: "clone", Labels: twin.Labels, Annotations: twin.Annotations}
			clone, err := budgets.Create(r.Context(), twin, metav1.CreateOptions{})
			r.must(err)
			r.awaitEvent("web", "BudgetClosed", "/clone on remote")
			r.farnode.Kill()
			r.kubectl("delete", "poddisruptionbudget", "web")
			r.farnode.Restart()
			awaitGone(r, r.budgetTwin, "web")
			after, err := budgets.Get(r.Context(), "clone", metav1.GetOptions{})
			r.must(err)
			r.equal("the clone's generation", after.Generation, clone.Generation)
		}},
	)
}

func (r *rig) budgetRequests(counts func(sandbox.AuditEvent) bool) int {
	return len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == r.remoteUser.Name && e.Object.Resource == "poddisruptionbudgets" && counts(e)
	}))
}

func drainRealPods(r *rig) {
	box.NeedNodes(r.T)
	r.applyBudget("real", "maxUnavailable: 1")
	pods := r.applyReplicas("real", 2, corev1.DefaultSchedulerName)
	r.awaitTwinAllows("real", "1 of 2")
	for _, pod := range pods {
		r.awaitEviction(pod.Name)
		left, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).List(r.Context(), metav1.ListOptions{LabelSelector: "app=real"})
		r.must(err)
		if !slices.ContainsFunc(left.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp == nil && isPodReady(&p) }) {
			r.Fatalf("the eviction of %s left no healthy pod", pod.Name)
		}
	}
	r.kubectl("delete", "deployment", "real", "--wait=false")
	awaitGone(r, r.budgetTwin, "real")
}

func holdOperatorPods(r *rig) {
	r.applyBudget("job", "minAvailable: 1")
	r.createJob("train")
	job := routingKind{r, sandbox.TFJob}.awaitForwarded("train")
	// An operator gives its pods the labels of their template.
	template := r.remoteKubectl("get", "tfjob", "train", "-o", "jsonpath={.spec.tfReplicaSpecs.Worker.template.metadata.labels}")
	for _, name := range []string{"train-0", "train-1"} {
		r.remote.Apply(r, r.remoteNamespace, r.expand(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: job, %s,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: train, uid: %s, controller: true}]},
  spec: {schedulerName: nobody, containers: [{name: main, image: "$BUSYBOX"}]}}`, name, strings.TrimPrefix(template, "{"), job.GetUID())))
		r.playReady(name)
	}
	r.awaitTwinAllows("job", "1 of 2")
	r.awaitEviction("train-0")
	r.checkEvictionRefused("train-1")

	// A TFJob has no scale, so this budget lets no pod go on the host either.
	r.applyBudget("job", "maxUnavailable: 1")
	r.awaitEvent("job", "BudgetClosed", "give minAvailable as a whole number")
	r.checkEvictionRefused("train-1")
}

func TestTwoRemotesShareOneBudget(t *testing.T) {
	parallel(t)
	east := newRig(t, setup{})
	west := newRig(t, setup{remote: box.Cluster(t, "west"), namespace: east.namespace})
	podOf := func(r *rig, number int) string { return fmt.Sprint(r.remote.Name, "-", number) }
	for _, r := range []*rig{east, west} {
		for number := range 2 {
			r.create(podOf(r, number), "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"app": "web"} })
			r.playReady(podOf(r, number))
		}
	}
	awaitBoth := func(r *rig, ofEast, ofWest string) {
		r.Helper()
		east.as(r).awaitTwinAllows("web", ofEast)
		west.as(r).awaitTwinAllows("web", ofWest)
	}
	east.runSteps(
		step{"an allowance of two is divided", func(r *rig) {
			r.applyBudget("web", "minAvailable: 2")
			awaitBoth(r, "1 of 2", "1 of 2")
		}},
		step{"a remote that is out of touch is not counted on", func(r *rig) {
			west.link.Refuse()
			r.awaitTwinAllows("web", "0 of 2")
			west.link.Mend()
			awaitBoth(r, "1 of 2", "1 of 2")
		}},
		step{"a drain on the host comes first", func(r *rig) {
			west.as(r).cordon()
			awaitBoth(r, "0 of 2", "1 of 2")
			r.kubectl("uncordon", west.node)
			awaitBoth(r, "1 of 2", "1 of 2")
		}},
		step{"an allowance of one goes round, and is spent once", func(r *rig) {
			r.applyBudget("web", "minAvailable: 3")
			first, second := east.as(r), west.as(r)
			sandbox.Eventually(r, func() error {
				first, second = second, first
				got := first.twinAllows("web") + ", " + second.twinAllows("web")
				return wantThat(got == "1 of 2, 0 of 2", "the twins allow %s", got)
			})
			second.awaitEviction(podOf(second, 0))
			second.awaitPhase(podOf(second, 0), corev1.PodFailed)
			first.awaitTwinAllows("web", "0 of 2")
			second.awaitTwinAllows("web", "0 of 1")
			first.checkEvictionRefused(podOf(first, 0))
			second.checkEvictionRefused(podOf(second, 1))
		}},
	)
}
