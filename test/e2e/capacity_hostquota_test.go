package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	gpuQuota  = "requests." + gpuResource
	quotaFull = `the ResourceQuota "team" of its namespace on the host has too little left`
)

// setHostQuota returns once the host counts all of it.
func (r *rig) setHostQuota(hard string) {
	r.Helper()
	r.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {" + hard + "}}}")
	sandbox.Eventually(r, func() error {
		quota, err := r.host.Client.CoreV1().ResourceQuotas(r.namespace).Get(r.Context(), "team", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return wantThat(len(quota.Status.Used) == len(quota.Spec.Hard), "the quota has the status %v", quota.Status)
	})
}

func (r *rig) quotaPods() ([]corev1.Pod, error) {
	list, err := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(), metav1.ListOptions{LabelSelector: "farnode.dev/quota"})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// awaitCharges waits until the quota pods ask for just these GPUs, as in "a=1 b=2".
func (r *rig) awaitCharges(want string) {
	r.Helper()
	parityAwait(r, "the charges", want, func() (any, error) {
		pods, err := r.quotaPods()
		byJob := map[string]int64{}
		for _, pod := range pods {
			byJob[pod.OwnerReferences[0].Name] += pod.Spec.Containers[0].Resources.Requests.Name(gpuResource, resource.DecimalSI).Value()
		}
		var charges []string
		for job, gpus := range byJob {
			charges = append(charges, fmt.Sprint(job, "=", gpus))
		}
		slices.Sort(charges)
		return strings.Join(charges, " "), err
	})
}

// memberWith waits until a job has its copy, and returns the member that made it.
func memberWith(r *rig, members []*rig, name string) (found routingKind) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		at := slices.IndexFunc(members, func(m *rig) bool { _, err := m.as(r).remoteJob(name); return err == nil })
		if at >= 0 {
			found = routingKind{members[at].as(r), sandbox.TFJob}
		}
		return wantThat(at >= 0, "job %s has no copy, and is %q", name, r.jobState(name))
	})
	found.awaitForwarded(name)
	return found
}

// awaitHeldByQuota waits until a job says why it waits, and checks that no member has sent it.
func awaitHeldByQuota(r *rig, members []*rig, name, words string) {
	r.Helper()
	r.awaitEvent(name, "HostQuotaFull", words)
	routingKind{r, sandbox.TFJob}.awaitStatus(name, "HostQuotaFull")
	for _, member := range members {
		routingKind{member.as(r), sandbox.TFJob}.checkUnsent(name)
	}
}

func TestTheHostsQuotasBindJobs(t *testing.T) {
	parallel(t)
	t.Run("in a pool, under the shipped fence", func(t *testing.T) {
		defer parallelPart(t)()
		member := fencedMember(`mappings: {priorityClasses: [{name: "*", remote: ""}]}`)
		member.plugins = "tensorflow"
		members := newPool(t, member, member)
		members[0].applyAccountPolicies(members[0].namespace)
		checkPoolSharesQuota(members)
	})
	t.Run("on one node", func(t *testing.T) {
		defer parallelPart(t)()
		// doctor asks the remote more than farnode does.
		playedRig(t, setup{otherRights: true}).runSteps(
			step{"a job's shadows take the places that it held, and no other job does", checkShadowsTakeTheirPlaces},
			step{"it grows with no further quota pod", checkGrowthTakesNoPod},
			step{"with enforceQuota off its charge goes, and nothing waits", checkQuotaIsTurnedOff},
			step{"under the fence of an older release nothing waits", checkOldFenceHoldsNoJob},
			step{"nor under its role", checkOldRoleHoldsNoJob},
		)
	})
}

func checkPoolSharesQuota(members []*rig) {
	pool := "farnode.dev/pool: " + members[0].namespace
	const replicas = "/spec/tfReplicaSpecs/Worker/replicas"
	// Two jobs that come in the same moment may go in either order.
	first, second := "b", "c"
	members[0].runSteps(
		step{"a job is charged only once there is a quota", func(r *rig) {
			r.kubectl("label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
			r.apply(gpuJob("early", pool, 1, ""))
			holder := memberWith(r, members, "early")
			r.equal("writes to pods", routingWrites(r, r.host, holder.hostUser.Name, r.namespace, "pods", ""), "[]")
			r.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Pod, max: {` + gpuResource + `: 2}}]}}`)
			r.setHostQuota(gpuQuota + ": 4")
			r.awaitCharges("early=1")
		}},
		step{"the fence is in force", func(r *rig) {
			pods, err := r.quotaPods()
			r.must(err)
			r.awaitPatchAnswer(r.hostUser, pods[0].Name, `{"spec": {"schedulingGates": null}}`, "without a scheduling gate")
		}},
		step{"of the jobs that both members see at once, one gets all its quota", func(r *rig) {
			r.apply(strings.Join([]string{gpuJob("a-huge", pool, 5, ""), gpuJob("b", pool, 3, ""), gpuJob("c", pool, 3, "")}, "\n---\n"))
			parityAwait(r, "the jobs that have a copy", "[bc] early|early [bc]", func() (any, error) {
				one, oneErr := members[0].as(r).namesOnRemote("tfjobs")
				other, otherErr := members[1].as(r).namesOnRemote("tfjobs")
				names := strings.Fields(one + " " + other)
				if slices.Contains(names, second) {
					first, second = second, first
				}
				return strings.Join(names, " "), errors.Join(oneErr, otherErr)
			})
			memberWith(r, members, first)
			awaitHeldByQuota(r, members, "a-huge", "more "+gpuQuota+" than the whole ResourceQuota")
			awaitHeldByQuota(r, members, second, quotaFull)
			r.awaitCharges(first + "=3 early=1")
			routingAwaitAdmission(r, r.host, r.namespace, routingPods, `{apiVersion: v1, kind: Pod, metadata: {name: local}, spec: {
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, containers: [{name: main, image: none,
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, resources: {limits: {`+gpuResource+`: 1}}}]}}`,
				"used: "+gpuQuota+"=4,")
		}},
		step{"a charge that is deleted comes back, and no job slips in", func(r *rig) {
			pods, err := r.quotaPods()
			r.must(err)
			for _, pod := range pods {
				r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), pod.Name, metav1.DeleteOptions{}))
			}
			r.awaitCharges(first + "=3 early=1")
			awaitHeldByQuota(r, members, second, quotaFull)
		}},
		step{"the next goes when one ends", func(r *rig) {
			memberWith(r, members, first).playJob(first, "Succeeded")
			memberWith(r, members, second)
			r.awaitCharges(second + "=3 early=1")
		}},
		step{"a scale-up waits for another job's scale-down", func(r *rig) {
			early, c := memberWith(r, members, "early"), memberWith(r, members, second)
			early.change("early", replicas, "2")
			r.awaitEvent("early", "HostQuotaFull", quotaFull)
			r.equal("its replicas", early.field(early.awaitForwarded("early"), "spec.tfReplicaSpecs.Worker.replicas"), 1)
			c.change(second, replicas, "2")
			early.await(early.copyOf, "early", "spec.tfReplicaSpecs.Worker.replicas", "^2$")
			r.awaitCharges(second + "=2 early=2")
		}},
		step{"a suspend frees quota, and a resume waits until a job is deleted", func(r *rig) {
			c := memberWith(r, members, second)
			r.apply(gpuJob("d", pool, 2, ""))
			c.change(second, "/spec/runPolicy", `{"suspend": true}`)
			d := memberWith(r, members, "d")
			c.await(c.copyOf, second, "spec.runPolicy.suspend", "true")
			c.change(second, "/spec/runPolicy/suspend", "false")
			r.awaitEvent(second, "HostQuotaFull", "it stays suspended, since "+quotaFull)
			d.remove("d")
			c.await(c.copyOf, second, "spec.runPolicy.suspend", "false")
			r.awaitCharges(second + "=2 early=2")
		}},
		step{"a scoped quota binds only the jobs in its scope", func(r *rig) { checkScopedQuota(r, members, pool) }},
	)
}

func checkScopedQuota(r *rig, members []*rig, pool string) {
	r.kubectl("delete", "tfjob", "a-huge")
	r.setHostQuota(gpuQuota + ": 99")
	r.host.Apply(r, "", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: "+r.namespace+"}, value: 0}")
	r.Cleanup(func() {
		_ = r.host.Client.SchedulingV1().PriorityClasses().Delete(context.Background(), r.namespace, metav1.DeleteOptions{})
	})
	r.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: scoped}, spec: {hard: {` + gpuQuota + `: 1},
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [` + r.namespace + `]}]}}}`)
	awaitUsed := func(want string) {
		parityAwait(r, "what the scoped quota counts", want, func() (any, error) {
			quota, err := r.host.Client.CoreV1().ResourceQuotas(r.namespace).Get(r.Context(), "scoped", metav1.GetOptions{})
			if err != nil || len(quota.Status.Used) == 0 {
				return "nothing", err
			}
			return quota.Status.Used.Name(gpuQuota, resource.DecimalSI).String(), nil
		})
	}
	inScope := func(name string) string {
		return strings.Replace(gpuJob(name, pool, 1, ""), "nodeSelector:", "priorityClassName: "+r.namespace+", nodeSelector:", 1)
	}
	awaitUsed("0")
	r.apply(gpuJob("outside", pool, 2, ""))
	memberWith(r, members, "outside")
	r.apply(inScope("inside"))
	memberWith(r, members, "inside")
	r.apply(inScope("over"))
	awaitHeldByQuota(r, members, "over", `the ResourceQuota "scoped"`)
	awaitUsed("1")
}

func checkShadowsTakeTheirPlaces(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.setHostQuota("pods: 3, " + gpuQuota + ": 9")
	r.apply(gpuJob("first", routingSelected, 2, ""))
	copied := jobs.awaitForwarded("first")
	r.createJob("second")
	awaitHeldByQuota(r, []*rig{r}, "second", quotaFull)
	for _, name := range []string{"first-0", "first-1"} {
		jobs.awaitShadowOf(r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: first, uid: %s, controller: true}]},
  spec: {schedulerName: none, containers: [{name: main, image: none}]}}`, name, copied.GetUID()))[0])
	}
	r.awaitCharges("first=2")
	jobs.checkUnsent("second")
	r.shell().awaitFinding("host quotas", "ok", "bind custom resources too",
		"--remote-namespace", r.remoteNamespace, "--enabled-plugins", "tensorflow", "--remote-kubeconfig", r.options.RemoteKubeconfig)
}

func checkGrowthTakesNoPod(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	jobs.change("first", "/spec/tfReplicaSpecs/Worker/replicas", "3")
	jobs.await(jobs.copyOf, "first", "spec.tfReplicaSpecs.Worker.replicas", "^3$")
	r.awaitCharges("first=3")
	jobs.checkUnsent("second")
}

// checkQuotaIsTurnedOff leaves the node without a farnode, so that each later step can start its own.
func checkQuotaIsTurnedOff(r *rig) {
	r.reconfigure("host: {enforceQuota: false}\n")
	routingKind{r, sandbox.TFJob}.awaitForwarded("second")
	r.awaitCharges("")
	r.farnode.Stop()
}

// checkOldFenceHoldsNoJob has a policy for its own namespace say what that fence would.
func checkOldFenceHoldsNoJob(r *rig) {
	r.host.Apply(r, "", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "has(object.spec.nodeName)", message: farnode may create pods only on its own node}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
  spec: {policyName: %[1]s, validationActions: [Deny]}}`, r.namespace))
	r.Cleanup(func() {
		admission := r.host.Client.AdmissionregistrationV1()
		_ = admission.ValidatingAdmissionPolicyBindings().Delete(context.Background(), r.namespace, metav1.DeleteOptions{})
		_ = admission.ValidatingAdmissionPolicies().Delete(context.Background(), r.namespace, metav1.DeleteOptions{})
	})
	routingAwaitAdmission(r, r.host, r.namespace, routingPods, routingPod("probe", ""), "only on its own node")
	r.checkJobEscapes("fenced", "the admission policies of an older release")
}

func checkOldRoleHoldsNoJob(r *rig) {
	user := r.host.ServiceAccount(r, r.namespace, sandbox.UniqueName(r))
	readsQuotas := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "resourcequotas") }
	r.host.GrantClusterWide(r, user, slices.DeleteFunc(box.HostRules(r, r.node, ""), readsQuotas)...)
	r.options.HostKubeconfig = user.Kubeconfig
	r.checkJobEscapes("unseen", "it may not list and watch them")
}

func (r *rig) checkJobEscapes(name, why string) {
	r.Helper()
	r.farnode = box.StartFarnode(r, r.options)
	defer r.farnode.Stop()
	r.apply(gpuJob(name, routingSelected, 10, ""))
	routingKind{r, sandbox.TFJob}.awaitForwarded(name)
	routingIn(r, metav1.NamespaceDefault).awaitEvent(r.node, "HostQuotaNotEnforced", why)
}
