package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// copiedValues returns the key "value" of each Secret that was copied for the host namespace.
func (r *rig) copiedValues() (values []string) {
	r.Helper()
	list, err := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).List(r.Context(),
		metav1.ListOptions{LabelSelector: "farnode.dev/host-namespace=" + r.namespace})
	r.must(err)
	for _, secret := range list.Items {
		values = append(values, string(secret.Data["value"]))
	}
	return values
}

func (r *rig) checkCopiedValuesStay(want string) {
	r.Helper()
	sandbox.Consistently(r, 2*time.Second, func() error {
		got := fmt.Sprint(r.copiedValues())
		return wantThat(got == want, "the remote has %s, want %s", got, want)
	})
}

func TestOnlyTheNamespacesThatTheConfigAllowsMayUseTheNode(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		options.Config += fmt.Sprintf(`host: {namespaces: ["*%s"], namespaceSelector: {matchLabels: {remote: welcome}}}
mappings: {defaultServiceAccount: "", serviceAccounts: [{name: default}]}
remote: {readNodes: false}`, r.namespace[1:])
	}})
	const unwelcome = "see host.namespaces and host.namespaceSelector"

	r.run("by name, and as a listed account", func(r *rig) {
		r.create("named", "true", unschedulable)
		r.awaitCopy("named")
		r.create("unlisted", "true", r.underNewAccount("unlisted"))
		r.awaitRefusal("unlisted", "mappings.serviceAccounts")
		r.equal("probes of the nodes, with readNodes off", r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
			return e.User == r.remoteUser.Name && probesNodes(e)
		}), "[]")
	})
	r.run("by a label, while it has that", func(r *rig) {
		r = r.asNewTenant()
		r.kubectl("label", "namespace", r.namespace, "remote=welcome")
		r.putSecretValue("key", "old")
		r.create("labelled", "true", unschedulable, envFromSecret("KEY", "key"))
		r.awaitCopy("labelled")

		r.kubectl("label", "namespace", r.namespace, "remote-")
		r.create("late", "true")
		r.awaitRefusal("late", unwelcome)
		r.putSecretValue("key", "new")
		r.checkCopiedValuesStay("[old]")
		r.equal("the deletion of the earlier copy", r.awaitCopy("labelled").DeletionTimestamp, "<nil>")

		r.kubectl("label", "namespace", r.namespace, "remote=welcome")
		sandbox.Eventually(r, func() error {
			return wantThat(fmt.Sprint(r.copiedValues()) == "[new]", "the Secret's copy has not caught up")
		})
	})
	r.run("no other", func(r *rig) {
		job := routingKind{r.asNewTenant(), sandbox.TFJob}
		job.create("outsider", "true")
		job.awaitRefusal("outsider", unwelcome)
		job.createJob("outsider")
		job.awaitJob("outsider", "Failed/Refused")
		job.checkUnsent("outsider")
	})
	r.run("not even with a record that says that the node took its pod", func(r *rig) {
		r = r.asNewTenant()
		r.putSecretValue("key", "smuggled")
		r.apply(`{apiVersion: v1, kind: Service, metadata: {name: forger}, spec: {clusterIP: None, selector: {app: forger}}}`)
		// With a controller it stays Pending, and so keeps its hold on the Secret and the Service.
		pod := r.createUnforwarded("forger", unschedulable, func(p *corev1.Pod) {
			p.Labels = map[string]string{"app": "forger"}
			p.OwnerReferences = []metav1.OwnerReference{uncollectedOwner}
			p.Spec.RestartPolicy = corev1.RestartPolicyAlways
		})
		r.kubectl("annotate", "pod", "forger",
			fmt.Sprintf(`farnode.dev/record={"uid":%q,"node":%q,"references":[{"kind":"Secret","name":"key"}]}`, pod.UID, r.node))
		r.awaitPod("forger", func(p *corev1.Pod) bool { return p.Status.Reason == "Refused" })
		r.checkCopiedValuesStay("[]")
		r.equal("what the remote has of it", r.remote.Kubectl(r, "get", "pods,services", "-n", r.remoteNamespace, "-o", "name",
			"--selector", "farnode.dev/host-namespace="+r.namespace), "")
	})
}

// underOwnName returns the rig for a host namespace that keeps its name on the remote.
func (r *rig) underOwnName(namespace string) *rig {
	other := routingIn(r, namespace)
	other.remoteNamespace = namespace
	return other
}

func TestListedNamespacesKeepTheirNamesWithARoleInEach(t *testing.T) {
	parallel(t)
	var listed []string
	r := newRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		listed = []string{sandbox.Namespace(t, r.host, r.remote), sandbox.Namespace(t, r.host, r.remote)}
		for _, namespace := range listed {
			r.remote.Grant(t, r.remoteUser, namespace, box.RemoteRules(r)...)
		}
		options.Flags = []string{"--enabled-plugins="}
		options.Config += fmt.Sprintf("remote: {namespaces: [%s, %s]}", listed[0], listed[1])
	}})
	for i, namespace := range listed {
		tenant := r.underOwnName(namespace)
		tenant.putSecretValue("key", namespace)
		tenant.create("job", "true", unschedulable, envFromSecret("KEY", "key"))
		tenant.awaitCopy("job")
		r.equal("copied Secrets", tenant.copiedValues(), []string{namespace})
		tenant.setRemoteQuota(fmt.Sprintf("requests.nvidia.com/gpu: %d", i+1))
	}
	r.awaitOffer("nvidia.com/gpu=3/3")
	r.create("unlisted", "true")
	r.awaitRefusal("unlisted", "not in remote.namespaces")
}

func TestWithAClusterRoleANamespaceIsCreatedOnlyIfTheConfigSaysSo(t *testing.T) {
	parallel(t)
	for _, create := range []bool{false, true} {
		t.Run(fmt.Sprint(create), func(t *testing.T) {
			defer parallelPart(t)()
			r := newRig(t, setup{otherRights: true, before: func(r *rig, options *sandbox.FarnodeOptions) {
				r.remote.GrantClusterWide(t, r.remoteUser, append(box.RemoteRules(r), sandbox.Rule("", "namespaces", "create"))...)
				options.Flags = []string{"--enabled-plugins="}
				options.Config += fmt.Sprintf("remote: {createNamespaces: %t}", create)
			}})
			r = r.underOwnName(r.namespace)
			r.putSecretValue("key", "mine")
			r.create("job", "true", unschedulable, envFromSecret("KEY", "key"))
			if create {
				t.Cleanup(func() {
					_ = r.remote.Client.CoreV1().Namespaces().Delete(context.Background(), r.namespace, metav1.DeleteOptions{})
				})
			} else {
				r.awaitEvent("job", "MissingNamespace", "remote.createNamespaces")
				r.remote.CreateNamespace(t, r.namespace)
			}
			r.awaitCopy("job")
			r.equal("copied Secrets", r.copiedValues(), "[mine]")
			r.equal("requests that were denied, or for every Secret", r.remote.Audit(t, func(e sandbox.AuditEvent) bool {
				denied := e.Denied && !probesNodes(e)
				everySecret := e.Object.Resource == "secrets" && e.Object.Namespace == ""
				unwanted := denied || everySecret
				return e.User == r.remoteUser.Name && unwanted
			}), "[]")
			r.kubectl("delete", "pod", "job", "--timeout=2m")
		})
	}
}
