package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/test/sandbox"
)

// No network plugin of the sandbox enforces a NetworkPolicy, so these tests look at the twins, and at the pods that their selectors find.

// twinOf returns the twin of a policy of the rig's host namespace.
func (r *rig) twinOf(name string) (*networkingv1.NetworkPolicy, error) {
	list, err := r.remote.Client.NetworkingV1().NetworkPolicies(r.remoteNamespace).
		List(r.Context(), metav1.ListOptions{LabelSelector: "farnode.dev/host-namespace=" + r.namespace})
	if err != nil {
		return nil, err
	}
	for _, twin := range list.Items {
		if twin.Annotations["farnode.dev/host-name"] == name {
			return &twin, nil
		}
	}
	return nil, apierrors.NewNotFound(networkingv1.Resource("networkpolicies"), name)
}

func (r *rig) awaitTwin(name string) (twin *networkingv1.NetworkPolicy) {
	r.Helper()
	sandbox.Eventually(r, func() (err error) {
		twin, err = r.twinOf(name)
		return err
	})
	return twin
}

// awaitTwinsPods waits until a twin selects and admits these remote pods, written as "[SELECTED] from [ADMITTED]".
func (r *rig) awaitTwinsPods(name, want string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		twin, err := r.twinOf(name)
		if err != nil {
			return err
		}
		var admitted []string
		for _, rule := range twin.Spec.Ingress {
			if len(rule.From) == 0 {
				admitted = append(admitted, "everybody")
			}
			for _, peer := range rule.From {
				admitted = append(admitted, r.remotePodsOf(peer.PodSelector)...)
			}
		}
		got := fmt.Sprint(r.remotePodsOf(&twin.Spec.PodSelector), " from ", admitted)
		return wantThat(got == want, "the twin of %s is for %s, want %s", name, got, want)
	})
}

func (r *rig) remotePodsOf(selector *metav1.LabelSelector) (names []string) {
	r.Helper()
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	r.must(err)
	list, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).List(r.Context(), metav1.ListOptions{LabelSelector: parsed.String()})
	r.must(err)
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}

func (r *rig) createApp(name, app string) {
	r.Helper()
	r.create(name, "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"app": app} })
}

func (r *rig) createOnRemote(name string, set labels.Set) {
	r.Helper()
	_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).Create(r.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set},
		Spec:       corev1.PodSpec{SchedulerName: "nobody", Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}, metav1.CreateOptions{})
	r.must(err)
}

func (r *rig) kubectlOnRemote(args ...string) {
	r.Helper()
	r.remote.Kubectl(r, append([]string{"--namespace", r.remoteNamespace}, args...)...)
}

func TestAHostsNetworkPolicyFollowsItsPods(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	tenant, trainers := sandbox.Namespace(t, r.host), sandbox.Namespace(t, r.host)
	const ofWeb = "podSelector: {matchLabels: {app: web}}, "
	r.runSteps(
		step{"with no policy, the remote is not asked about any", func(r *rig) {
			r.createApp("web", "web")
			r.createApp("client", "client")
			routingIn(r, tenant).createApp("tenants-web", "web")
			routingIn(r, trainers).createJob("train")
			r.createOnRemote("strangers-web", labels.Set{"app": "web"})
			for _, name := range []string{"web", "client", "tenants-web"} {
				r.awaitCopy(name)
			}
			r.equal("the requests", len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
				return e.User == r.remoteUser.Name && e.Object.Resource == "networkpolicies"
			})), 0)
		}},
		step{"one that is made later selects and admits only its own namespace's copies", func(r *rig) {
			r.applyNetworkPolicy("guard", ofWeb+"ingress: [{from: [{podSelector: {}}]}, {from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]")
			r.awaitTwinsPods("guard", "[web] from [client web]")
			r.awaitEvent("guard", "Translated", "ingress[1].from[0] is left out")
		}},
		step{"it follows an edit, and the labels of a namespace", func(r *rig) {
			r.applyNetworkPolicy("guard", ofWeb+"ingress: [{from: [{namespaceSelector: {matchLabels: {friend: "+r.node+"}}}]}]")
			r.awaitTwinsPods("guard", "[web] from []")
			r.kubectl("label", "namespace", tenant, "friend="+r.node)
			r.awaitTwinsPods("guard", "[web] from [tenants-web]")
		}},
		step{"it is put back", func(r *rig) {
			twin := "networkpolicy/" + r.awaitTwin("guard").Name
			r.kubectlOnRemote("patch", twin, "--type=merge", "-p", `{"metadata": {"annotations": null}, "spec": {"ingress": [{}]}}`)
			r.awaitTwinsPods("guard", "[web] from [tenants-web]")
			r.kubectlOnRemote("delete", twin, "--wait=false")
			r.awaitTwinsPods("guard", "[web] from [tenants-web]")
		}},
		step{"it opens nothing that the remote's owner has closed", func(r *rig) {
			r.remote.Apply(r, r.remoteNamespace,
				"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}")
			r.awaitTwinsPods("guard", "[web] from []")
			r.awaitEvent("guard", "Translated", `the remote's own policy "deny"`)
		}},
		step{"new work waits while the remote's owner opens what it closes", func(r *rig) {
			r.remote.Apply(r, r.remoteNamespace,
				"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {"+ofWeb+"ingress: [{}]}}")
			r.awaitEvent("web", "NoNetworkPolicy", `the remote's own policy "open"`)
			r.createApp("late", "web")
			r.awaitEvent("late", "NoNetworkPolicy", `the remote's own policy "open"`)
			r.equal("its copies", r.creations("late"), 0)
			r.kubectlOnRemote("delete", "networkpolicy/open")
			r.awaitCopy("late")
		}},
		step{"it selects an operator's pods by a label that the operator adds", func(r *rig) {
			r = routingIn(r, trainers)
			job := routingKind{r, sandbox.TFJob}.awaitForwarded("train")
			set, _, err := unstructured.NestedStringMap(job.Object, "spec", "tfReplicaSpecs", "Worker", "template", "metadata", "labels")
			r.must(err)
			r.createOnRemote("worker", labels.Merge(set, labels.Set{"role": "worker"}))
			r.applyNetworkPolicy("workers", "podSelector: {matchLabels: {role: worker}}")
			r.awaitTwinsPods("workers", "[worker] from []")
		}},
		step{"it goes with its policy, and stays for a pod that outlives its job, though farnode was down", func(r *rig) {
			r.equal("the exit code", r.farnode.Stop(), 0)
			r.kubectl("delete", "networkpolicy/guard")
			routingIn(r, trainers).kubectl("delete", "tfjob/train")
			uid := routingIn(r, trainers).awaitTwin("workers").UID
			r.farnode.Restart()
			awaitGone(r, r.twinOf, "guard")
			sandbox.Eventually(r, func() error {
				asked := r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
					return e.User == r.remoteUser.Name && e.Object.Resource == "pods" && strings.Contains(e.URI, "role%3Dworker")
				})
				return wantThat(len(asked) > 0, "farnode has not looked for the twin's pods")
			})
			awaitGone(r, r.remoteJob, "train")
			r.equal("the twin", routingIn(r, trainers).awaitTwin("workers").UID, uid)
		}},
		step{"it goes with its last pod", func(r *rig) {
			r.kubectlOnRemote("delete", "pod/worker")
			awaitGone(r, routingIn(r, trainers).twinOf, "workers")
		}},
	)
}

func TestWorkWaitsWhereItsNetworkPolicyCannotHold(t *testing.T) {
	parallel(t)
	isForPolicies := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "networkpolicies") }
	r := playedRig(t, setup{otherRights: true, before: func(r *rig, o *sandbox.FarnodeOptions) {
		r.remoteUser = r.remote.ServiceAccount(r, r.remoteNamespace, "borrower", slices.DeleteFunc(box.RemoteRules(r), isForPolicies)...)
		o.RemoteKubeconfig = r.remoteUser.Kubeconfig
	}})
	checkWaits := func(r *rig, name, words string) {
		r.Helper()
		r.awaitEvent(name, "NoNetworkPolicy", words)
		r.equal("the copies of "+name, r.creations(name), 0)
	}
	r.runSteps(
		step{"what runs goes on, and is told", func(r *rig) {
			r.createApp("running", "web")
			uid := r.awaitCopy("running").UID
			r.applyNetworkPolicy("queued", "podSelector: {matchLabels: {kueue.x-k8s.io/pod-group-name: g}}")
			r.applyNetworkPolicy("guard", "podSelector: {matchLabels: {app: web}}")
			r.awaitEvent("running", "NoNetworkPolicy", `it runs on, but NetworkPolicy "guard"`)
			r.equal("its copy", r.awaitCopy("running").UID, uid)
		}},
		step{"only the new work that a policy may select waits, with the remedy", func(r *rig) {
			r.createApp("held", "web")
			r.createJob("job")
			r.createApp("free", "other")
			r.create("grouped", "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"kueue.x-k8s.io/pod-group-name": "g"} })
			r.awaitCopy("free")
			checkWaits(r, "held", "farnode doctor prints the missing rules")
			checkWaits(r, "job", "networkPolicies.ignore")
			checkWaits(r, "grouped", "stays on the host")
		}},
		step{"with the rule, it starts after its twin", func(r *rig) {
			r.remote.Grant(r, r.remoteUser, r.remoteNamespace, box.RemoteRules(r)...)
			r.awaitCopy("held")
			routingKind{r, sandbox.TFJob}.awaitForwarded("job")
			r.awaitTwinsPods("guard", "[held running] from []")
		}},
		step{"the waiver lets the rest start, and removes the twin", func(r *rig) {
			r.reconfigure("networkPolicies: {ignore: true}\n")
			r.awaitCopy("grouped")
			awaitGone(r, r.twinOf, "guard")
		}},
	)
}

func TestALaterPolicyCutsNoJobOffFromItsOperatorAndHoldsAResume(t *testing.T) {
	parallel(t)
	// The test plays the operator, and east may have a real one.
	_, _, west := rayAndSparkClusters(t)
	r := newRig(t, setup{remote: west, plugins: "ray"})
	ray := routingKind{r, sandbox.RayJob}
	for _, name := range []string{"running", "paused"} {
		r.apply(routingRayJob(name, "", routingSelected, ""))
		ray.awaitForwarded(name)
		ray.report(name, `{"jobDeploymentStatus": "Running"}`)
	}
	r.applyNetworkPolicy("guard", "podSelector: {}, ingress: [{from: [{podSelector: {}}]}]")
	r.awaitEvent("guard", "NoNetworkPolicy", "a job that has not finished")
	_, err := r.twinOf("guard")
	r.equal("the twin is missing", apierrors.IsNotFound(err), true)

	ray.change("paused", "/spec/suspend", "true")
	ray.await(ray.copyOf, "paused", "spec.suspend", "true")
	ray.change("paused", "/spec/suspend", "false")
	r.awaitEvent("paused", "NoNetworkPolicy", "it stays suspended")
	r.equal("the copy's suspend", ray.field(ray.awaitForwarded("paused"), "spec.suspend"), "true")

	r.reconfigure("networkPolicies: {operators: [{namespace: ray-system}]}\n")
	r.awaitTwin("guard")
	ray.await(ray.copyOf, "paused", "spec.suspend", "false|null")
}

func TestATwinOpensTheRelaysOnlyForTheHostServicesThatItsPolicyAllows(t *testing.T) {
	parallel(t)
	r := newNetworkRig(t, setup{network: `hostServices: [{namespace: $NAMESPACE, name: "*"}]`, relay: "replicas: 1"})
	r.applyService("store", "selector: {app: store}, ports: [{port: 80, targetPort: 9000}]")
	r.applyService("vault", "selector: {app: vault}, ports: [{port: 80, targetPort: 9000}]")
	r.applyNetworkPolicy("confine", "podSelector: {}, egress: [{to: [{podSelector: {matchLabels: {app: store}}}], ports: [{port: 9000}]}]")
	r.createApp("task", "task")
	r.awaitEvent("confine", "Translated", r.namespace+"/vault:80")
	want := fmt.Sprint([]string{r.awaitRelays(1)[0].Name}, []int32{r.awaitStandIn("store").Spec.Ports[0].TargetPort.IntVal})
	sandbox.Eventually(r, func() error {
		rules := r.awaitTwin("confine").Spec.Egress
		last := rules[len(rules)-1]
		var ports []int32
		for _, port := range last.Ports {
			ports = append(ports, port.Port.IntVal)
		}
		got := fmt.Sprint(r.remotePodsOf(last.To[0].PodSelector), ports)
		return wantThat(got == want, "the twin's last rule leads to %s, want %s", got, want)
	})
}
