package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const configHeader = "apiVersion: farnode.dev/v1alpha1\nkind: Config\n"

// setup says how a rig differs from the usual one.
type setup struct {
	// host and remote default to the shared host and east.
	host, remote *sandbox.Cluster
	// plugins is the value of --enabled-plugins. The default is none.
	plugins string
	// config is the config file after its header.
	config string
	flags  []string
	// network is the config's key of that name, without its braces and its relay, such as "inbound: true".
	// It also gets the remote the relay's image, and farnode its rules on the host. relay is further fields of network.relay.
	network, relay string
	// namespace is an existing host namespace to use instead of a new one.
	namespace string
	// before may change the rig, or farnode's options, before farnode starts.
	before func(*rig, *sandbox.FarnodeOptions)
	// noWait leaves it to the test to wait for the node.
	noWait bool
	// otherRights says that the test gives the remote's account more or less than the shipped Role.
	otherRights bool
}

// rig is one farnode under the shipped rights: a ClusterRole on the host, and a Role in one remote
// namespace, which it reaches through a link.
type rig struct {
	*testing.T
	host, remote               *sandbox.Cluster
	namespace, remoteNamespace string
	hostUser, remoteUser       *sandbox.User
	link                       *sandbox.Link
	node                       string
	farnode                    *sandbox.Farnode
	options                    sandbox.FarnodeOptions
}

func newRig(t *testing.T, s setup) *rig {
	t.Helper()
	r := &rig{T: t, host: s.host, remote: s.remote, namespace: s.namespace, node: sandbox.UniqueName(t)}
	if r.host == nil {
		r.host = box.Cluster(t, "host")
	}
	if r.remote == nil {
		r.remote = box.Cluster(t, "east")
	}
	if r.namespace == "" {
		r.namespace = sandbox.Namespace(t, r.host)
	}
	r.remoteNamespace = sandbox.Namespace(t, r.remote)
	r.hostUser = r.host.ServiceAccount(t, r.namespace, sandbox.UniqueName(t))
	network := ""
	if s.network != "" {
		r.remote.LoadRelayImage(t)
		network = r.networkConfig(s.network, s.relay)
	}
	if strings.Contains(network, "hostAPI") {
		r.host.MakeHostAPISecret(t, r.node)
	}
	r.host.GrantClusterWide(t, r.hostUser, box.HostRules(r, r.node, network)...)
	r.remoteUser = r.remote.ServiceAccount(t, r.remoteNamespace, "farnode", box.RemoteRules(r)...)
	r.link = r.remote.Link(t)
	r.auditAtEnd(s)

	options := sandbox.FarnodeOptions{
		NodeName: r.node, HostKubeconfig: r.hostUser.Kubeconfig, RemoteKubeconfig: r.link.As(r.remoteUser).Kubeconfig,
		Config: configHeader + network + s.config,
		Flags:  append([]string{"--remote-namespace", r.remoteNamespace, "--enabled-plugins", s.plugins}, s.flags...),
	}
	if s.before != nil {
		s.before(r, &options)
	}
	// Dead nodes would pile up on the shared host. This runs after farnode has been ended.
	t.Cleanup(func() {
		_ = r.host.Client.CoreV1().Nodes().Delete(context.Background(), r.node, metav1.DeleteOptions{})
		r.removePolicies()
	})
	r.farnode, r.options = box.StartFarnode(t, options), options
	if !s.noWait {
		r.awaitCondition("RemoteReachable", corev1.ConditionTrue)
		r.awaitCondition("KubeletAPIReady", corev1.ConditionTrue)
	}
	return r
}

// restartWith kills farnode, and starts another for the same node with a new value for one of its flags.
func (r *rig) restartWith(flag, value string) {
	r.Helper()
	r.farnode.Kill()
	r.options.Flags = slices.Clone(r.options.Flags)
	r.options.Flags[slices.Index(r.options.Flags, flag)+1] = value
	r.farnode = box.StartFarnode(r, r.options)
}

// remoteKubectl runs in the remote namespace, and must succeed.
func (r *rig) remoteKubectl(args ...string) string {
	r.Helper()
	return r.remote.Kubectl(r, append([]string{"--namespace", r.remoteNamespace}, args...)...)
}

// networkConfig is sandbox.NetworkConfig, where $NAMESPACE is the host namespace.
func (r *rig) networkConfig(network, relay string) string {
	return sandbox.NetworkConfig(strings.ReplaceAll(network, "$NAMESPACE", r.namespace), relay)
}

// run runs a parallel subtest on the same farnode.
func (r *rig) run(name string, test func(*rig)) {
	r.Run(name, func(t *testing.T) {
		defer parallelPart(t)()
		sub := *r
		sub.T = t
		test(&sub)
	})
}

// runNow runs a subtest on the same farnode, and returns when it and its own subtests have ended.
func (r *rig) runNow(name string, test func(*rig)) {
	r.Run(name, func(t *testing.T) {
		sub := *r
		sub.T = t
		test(&sub)
	})
}

// A step is a subtest that builds on those before it.
type step struct {
	name string
	test func(*rig)
}

// runSteps runs them in turn, until one fails.
func (r *rig) runSteps(steps ...step) {
	for _, s := range steps {
		if !r.Failed() {
			r.runNow(s.name, s.test)
		}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// expand fills in $NODE and $BUSYBOX.
func (r *rig) expand(manifest string) string {
	return strings.NewReplacer("$NODE", r.node, "$BUSYBOX", sandbox.BusyboxImage).Replace(manifest)
}

// apply applies YAML in the host namespace.
func (r *rig) apply(manifest string) {
	r.Helper()
	r.host.Apply(r, r.namespace, r.expand(manifest))
}

// kubectl runs in the host namespace, and must succeed.
func (r *rig) kubectl(args ...string) string {
	r.Helper()
	return r.host.Kubectl(r, append([]string{"--namespace", r.namespace}, args...)...)
}

// create makes a pod that selects the node and runs a shell script once, in a container named main.
func (r *rig) create(name, script string, edits ...func(*corev1.Pod)) *corev1.Pod {
	r.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: r.namespace}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{"farnode.dev/cluster": r.node}, RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{Name: "main", Image: sandbox.BusyboxImage, Command: []string{"sh", "-c", script}}},
	}}
	for _, edit := range edits {
		edit(pod)
	}
	pod, err := r.host.Client.CoreV1().Pods(pod.Namespace).Create(r.Context(), pod, metav1.CreateOptions{})
	r.must(err)
	return pod
}

// untilStopped is a script that runs until SIGTERM, and then exits 0 at once.
const untilStopped = "trap 'exit 0' TERM; sleep 86400 & wait"

func (r *rig) hostPod(name string) (*corev1.Pod, error) {
	return r.host.Client.CoreV1().Pods(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
}

func (r *rig) remotePod(name string) (*corev1.Pod, error) {
	return r.remote.Client.CoreV1().Pods(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
}

// awaitPod waits until a host pod passes a check.
func (r *rig) awaitPod(name string, check func(*corev1.Pod) bool) (pod *corev1.Pod) {
	r.Helper()
	sandbox.Eventually(r, func() (err error) {
		pod, err = r.hostPod(name)
		if err == nil && !check(pod) {
			err = fmt.Errorf("pod %s is on node %q with status %s", name, pod.Spec.NodeName, &pod.Status)
		}
		return err
	})
	return pod
}

func (r *rig) awaitPhase(name string, phase corev1.PodPhase) *corev1.Pod {
	r.Helper()
	return r.awaitPod(name, func(pod *corev1.Pod) bool { return pod.Status.Phase == phase })
}

// awaitCopy waits for a pod on the remote that is free to run.
func (r *rig) awaitCopy(name string) (copied *corev1.Pod) {
	r.Helper()
	sandbox.Eventually(r, func() (err error) {
		copied, err = r.remotePod(name)
		if err == nil && len(copied.Spec.SchedulingGates) > 0 {
			err = errors.New("the copy is still gated")
		}
		return err
	})
	return copied
}

// awaitGone waits until get, such as hostPod or remotePod, finds nothing.
func awaitGone[T any](r *rig, get func(name string) (T, error), name string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		if _, err := get(name); !apierrors.IsNotFound(err) {
			return cmp.Or(err, fmt.Errorf("%s is still there", name))
		}
		return nil
	})
}

// awaitEvent waits for an event on a host object, with a reason and a message that holds text.
func (r *rig) awaitEvent(object, reason, text string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		list, err := r.host.Client.CoreV1().Events(r.namespace).
			List(r.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + object})
		if err != nil {
			return err
		}
		var seen []string
		for _, event := range list.Items {
			seen = append(seen, event.Reason+": "+event.Message)
			if event.Reason == reason && strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("%s has no event %s with %q, only %q", object, reason, text, seen)
	})
}

func (r *rig) hostNode() (*corev1.Node, error) {
	return r.host.Client.CoreV1().Nodes().Get(r.Context(), r.node, metav1.GetOptions{})
}

// awaitCondition waits for a condition of the node, and returns it.
func (r *rig) awaitCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus) (found corev1.NodeCondition) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		at := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind && c.Status == status })
		if at < 0 {
			return fmt.Errorf("%s is not %s in %v", kind, status, node.Status.Conditions)
		}
		found = node.Status.Conditions[at]
		return nil
	})
	return found
}

// awaitNoCondition waits until the node lacks a condition that it has only while something is wrong.
func (r *rig) awaitNoCondition(kind corev1.NodeConditionType) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		return wantThat(!slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }), "the node still has %s", kind)
	})
}

// linkToHost puts a link between farnode and the host too.
func linkToHost(link **sandbox.Link) func(*rig, *sandbox.FarnodeOptions) {
	return func(r *rig, options *sandbox.FarnodeOptions) {
		*link = r.host.Link(r)
		options.HostKubeconfig = (*link).As(r.hostUser).Kubeconfig
	}
}

// killAfterEveryWrite kills farnode each time that a write to a workload succeeds, before it can
// read the reply. revive must be called in a loop to start it again.
func (r *rig) killAfterEveryWrite(links ...*sandbox.Link) (revive func(), kills *atomic.Int32) {
	kills = &atomic.Int32{}
	var deletes sync.Map
	for _, link := range links {
		link.Hook(func(e *sandbox.Exchange) {
			writesWorkload := e.IsWrite() && isWorkload(e.Object)
			// Each new process asks once that the pods of a job which is being deleted go first. That is not progress.
			if e.Verb == "delete" {
				_, repeated := deletes.LoadOrStore(e.Request.URL.Path+string(e.Body), true)
				writesWorkload = writesWorkload && !repeated
			}
			if writesWorkload && e.Forward() < http.StatusMultipleChoices {
				kills.Add(1)
				r.farnode.Kill()
				e.Drop()
			}
		})
	}
	return func() {
		if !r.farnode.Running() {
			r.farnode.Restart()
		}
	}, kills
}
