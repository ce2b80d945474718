//go:build slow

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Before Kubernetes 1.33, the Role goes while the pods still stop.
func TestWorkEndsThoughTheRoleOfADeletedNamespaceGoesFirst(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{otherRights: true})
	r.create("stubborn", "sleep 86400", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(15)) })
	r.awaitPhase("stubborn", corev1.PodRunning)
	r.playOperatorPod("job", "{schedulerName: nobody, containers: [{name: main, image: none}]}")
	r.deleteRemoteNamespace()
	r.awaitCondition("RemoteNamespaceReady", corev1.ConditionFalse)
	r.awaitJobLetGo("job")
	sandbox.Eventually(t, func() error { return wantThat(len(r.awaitCopy("stubborn").Finalizers) == 0, "the copy is still held") })
	r.farnode.Kill()
	r.remoteKubectl("delete", "rolebindings", "--all")
	r.farnode.Restart()

	r.equal("the reason", r.awaitCondition("RemoteReachable", corev1.ConditionFalse).Reason, "NamespaceDeleted")
	r.awaitLost("stubborn")
	awaitGone(r, r.hostPod, "job")
	r.awaitEvent("job", "Lost", "was deleted there")
	r.awaitRemoteNamespaceGone()

	r.create("later", "true", unschedulable)
	r.awaitEvent("later", "NamespaceDeleted", "")
	r.remote.CreateNamespace(t, r.remoteNamespace)
	kubeconfig, err := os.ReadFile(r.link.As(r.remote.ServiceAccount(t, r.remoteNamespace, "farnode", box.RemoteRules(t)...)).Kubeconfig)
	r.must(err)
	r.must(os.WriteFile(r.options.RemoteKubeconfig, kubeconfig, 0o600))
	r.awaitCopy("later")
	r.awaitNoCondition("RemoteNamespaceReady")
	r.equal("copies of the lost pod", r.creations("stubborn"), 1)
}

func TestTheNodeHasTheCommandThatFreesANamespaceDeletedUnseen(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{otherRights: true})
	r.createJob("job")
	r.playJob("job", "Running")
	r.awaitJob("job", "Running")
	sandbox.Eventually(t, func() error {
		node, err := r.hostNode()
		return wantThat(err == nil && strings.Contains(node.Annotations["farnode.dev/in-use"], "tensorflow"), "the Node does not list the kind")
	})
	r.farnode.Kill()
	r.deleteRemoteNamespace()
	sandbox.Eventually(t, func() error {
		return wantThat(r.remoteKubectl("get", "rolebindings", "-o", "name") == "", "the binding is there")
	})
	r.farnode.Restart()

	r.awaitEvent("job", "RemoteUnreachable", "as when its namespace was deleted")
	r.equal("the job", r.jobState("job"), "Running")
	_, command, _ := strings.Cut(r.awaitCondition("RemoteReachable", corev1.ConditionFalse).Message, "frees it with: kubectl ")
	get, rest, _ := strings.Cut(command, " | ")
	r.equal("the rest of the command", rest, "grep -vx ' *- farnode.dev/result' | kubectl replace -f -")
	isOurs := func(line string) bool { return strings.TrimLeft(line, " ") == "- farnode.dev/result" }
	freed := slices.DeleteFunc(strings.Split(r.remote.Kubectl(t, strings.Fields(get)...), "\n"), isOurs)
	r.checkHas("kubectl replace", r.remote.TryKubectl(t, strings.Join(freed, "\n"), "replace", "-f", "-").Stdout, "replaced")
	r.awaitRemoteNamespaceGone()
}

// A later term that is turned away would take such a copy for one that went with the old namespace, and report it lost.
func TestNoCopyIsMadeWhileTheNodeListsItsNamespaceAsDeleted(t *testing.T) {
	parallel(t)
	const mark = "farnode.dev/deleted-namespaces"
	r := playedRig(t, setup{})
	r.awaitCondition("RemoteReachable", corev1.ConditionTrue)
	r.farnode.Kill()
	r.host.Kubectl(t, "annotate", "--overwrite", "node", r.node, fmt.Sprintf(`%s={"namespaces":[{"name":%q}]}`, mark, r.remoteNamespace))
	r.create("bound", "true", unschedulable, func(p *corev1.Pod) { p.Spec.NodeName = r.node })
	r.farnode.Restart()

	r.awaitCopy("bound")
	node, err := r.hostNode()
	r.must(err)
	r.equal("the mark", node.Annotations[mark], "")
}

func TestOneOfSeveralRemoteNamespacesIsDeleted(t *testing.T) {
	parallel(t)
	isNew := func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "namespaces") }
	for _, mode := range []string{"a ClusterRole", "a Role in each", "an older Role in each"} {
		t.Run(mode, func(t *testing.T) {
			defer parallelPart(t)()
			var names []string
			var grant func(namespace string)
			r := newRig(t, setup{otherRights: true, before: func(r *rig, options *sandbox.FarnodeOptions) {
				names = []string{sandbox.Namespace(t, r.host, r.remote), sandbox.Namespace(t, r.host, r.remote)}
				options.Flags = []string{"--enabled-plugins="}
				rules := box.RemoteRules(r)
				if mode == "an older Role in each" {
					rules = slices.DeleteFunc(rules, isNew)
				}
				grant = func(namespace string) { r.remote.Grant(t, r.remoteUser, namespace, rules...) }
				if mode == "a ClusterRole" {
					grant = func(string) {}
					r.remote.GrantClusterWide(t, r.remoteUser, rules...)
				} else {
					options.Config += fmt.Sprintf("remote: {namespaces: [%s, %s]}", names[0], names[1])
				}
				grant(names[0])
				grant(names[1])
			}})
			doomed, spared := r.underOwnName(names[0]), r.underOwnName(names[1])
			doomed.create("job", "true", unschedulable)
			doomed.awaitCopy("job")
			release := doomed.holdRemoteRole()
			doomed.deleteRemoteNamespace()

			r.checkHas("the condition", r.awaitCondition("RemoteNamespaceReady", corev1.ConditionFalse).Message, names[0])
			doomed.awaitLost("job")
			doomed.create("later", "true", unschedulable)
			doomed.awaitEvent("later", "MissingNamespace", "has been deleted")
			release()
			doomed.awaitRemoteNamespaceGone()
			spared.create("job", "true", unschedulable)
			spared.awaitCopy("job")

			r.remote.CreateNamespace(t, names[0])
			grant(names[0])
			doomed.awaitCopy("later")
			r.awaitNoCondition("RemoteNamespaceReady")
		})
	}
}
