package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// newInstallRig has no farnode yet. It installs one as node.
func newInstallRig(t *testing.T, host *sandbox.Cluster, node string) kindsRig {
	t.Helper()
	r := &rig{T: t, host: host, remote: box.Cluster(t, "east"), node: node}
	r.namespace, r.remoteNamespace = sandbox.Namespace(t, r.host), sandbox.Namespace(t, r.remote)
	return kindsRig{r, "farnode.dev/cluster: " + node}
}

// together runs subtests side by side on rigs that outlive them.
func together(t *testing.T, name string, tests map[kindsRig]func(kindsRig)) {
	t.Run(name, func(t *testing.T) {
		for r, test := range tests {
			t.Run(r.node, func(t *testing.T) {
				defer parallelPart(t)()
				sub := *r.rig
				sub.T = t
				test(kindsRig{&sub, r.selector})
			})
		}
	})
	if t.Failed() {
		t.FailNow()
	}
}

// Like the other test of real Ray, this one has the machine to itself.
func TestTheImageIsInstalledUpgradedAndRemoved(t *testing.T) {
	host := box.PrivateCluster(t, "host")
	box.Cluster(t, "east").NeedKubeRay(t)
	unpacked, chart := box.Dist(t, firstRelease)
	first, next := filepath.Join(unpacked, "farnode"), box.GoInstall(t, nextRelease)
	host.LoadFarnodeImage(t, firstRelease)
	host.LoadFarnodeImage(t, nextRelease)
	joined, helmed := newInstallRig(t, host, "joined"), newInstallRig(t, host, "helmed")
	helm := func(r kindsRig, args ...string) { r.shell(box.Helm(r)).do(append(args, "--namespace", "by-helm")...) }

	together(t, "install", map[kindsRig]func(kindsRig){
		joined: func(r kindsRig) { r.checkJoin(unpacked) },
		helmed: func(r kindsRig) {
			r.host.Apply(r, "",
				"{apiVersion: v1, kind: Namespace, metadata: {name: by-helm, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
			helm(r, "install", r.node, chart, "--wait", "--set-file", "kubeconfig="+r.accountByANamespaceAdmin(first),
				"--set", "config.remote.namespace="+r.remoteNamespace)
		},
	})
	together(t, "upgrade while jobs run", map[kindsRig]func(kindsRig){
		joined: func(r kindsRig) { r.checkUpgrade(func() { r.shell(next).do("join", r.node) }) },
		helmed: func(r kindsRig) {
			r.checkUpgrade(func() {
				helm(r, "upgrade", r.node, chart, "--wait", "--reuse-values", "--set", "image.tag="+nextRelease)
			})
		},
	})
	together(t, "mistakes", map[kindsRig]func(kindsRig){
		joined: func(r kindsRig) { r.checkFence(); r.checkFaultsOfAnInstallation(r.shell(next)) },
		helmed: func(r kindsRig) {
			r.shell(next).checkRefuses("belongs to the Helm release", "join", r.node)
			r.checkHas("doctor", r.shell(next).do("doctor", r.node), "2 of 2 replicas are ready")
		},
	})

	helmed.checkHas("leave", helmed.shell(next).do("leave", helmed.node, "--remote-context", "east"),
		"kept the CRD rayjobs.ray.io", "helm -n by-helm uninstall helmed")
	helm(helmed, "uninstall", helmed.node)
	for _, r := range []kindsRig{helmed, joined} {
		r.kubectl("delete", "pods,rayjobs", "--all", "--wait=false")
	}
	joined.shell(next).do("leave", joined.node)
	for _, r := range []kindsRig{helmed, joined} {
		r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)
	}
	joined.awaitNothingOfFarnode(host, "")
	joined.equal("CRDs on the host", joined.kubectl("get", "crds", "-o", "name"), "")
}

// checkJoin does what the README says, as kubectl farnode.
func (r kindsRig) checkJoin(unpacked string) {
	sh := r.shell(r.host.KubectlCommand(r.Context()).Path, "farnode")
	sh.env = append(sh.env, "PATH="+unpacked+string(filepath.ListSeparator)+os.Getenv("PATH"))
	began, join := time.Now(), []string{
		"join", r.node, "--remote-context", "east", "--remote-namespace", r.remoteNamespace, "--enabled-plugins", "ray",
	}
	printed := sh.do(join...)
	r.checkHas("join", printed, "join again with --install-crds", "waiting: ", "node joined is Ready")
	sample := regexp.MustCompile(`(?s)<<'EOF'\n(.*)\nEOF`).FindStringSubmatch(printed)
	if sample == nil {
		r.Fatalf("join prints no pod to try:\n%s", printed)
	}
	r.apply(strings.Replace(sample[1], "busybox:1.37", sandbox.BusyboxImage, 1))
	r.awaitPhase("hello-joined", corev1.PodSucceeded)
	r.equal("the sample's logs", r.kubectl("logs", "hello-joined"), "hello from joined\n")
	r.Logf("%s\nfrom join to the pod's logs: %s", printed, time.Since(began).Round(time.Second))

	pods := func() string { return r.host.Kubectl(r, "get", "pods", "--namespace=farnode", "-o", "name") }
	before := pods()
	r.checkHas("the second join", sh.do(append(join, "--install-crds")...), "applied the CRD rayjobs.ray.io")
	r.equal("farnode's pods after the second join", pods(), before)
	r.checkHas("completion", r.shell(sh.program[0]).with(sh.env).do("__complete", "farnode", "leave", ""), "joined\n")
}

func (s shell) with(env []string) shell { s.env = env; return s }

// accountByANamespaceAdmin returns farnode's kubeconfig, made by somebody who has only borrowed the namespace.
func (r kindsRig) accountByANamespaceAdmin(binary string) string {
	borrower := r.remote.User(r, "borrower")
	r.remote.Kubectl(r, "create", "rolebinding", "borrower", "--namespace", r.remoteNamespace, "--clusterrole=admin", "--user=borrower")
	r.remote.Grant(r, borrower, r.remoteNamespace, sandbox.Rule("ray.io", "rayjobs rayclusters", "*"))
	file := filepath.Join(r.TempDir(), "handed")
	printed := r.shell(binary).do("join", r.node, "--kubeconfig", borrower.Kubeconfig,
		"--remote-context", "east", "--remote-namespace", r.remoteNamespace, "--remote-only", file)
	r.checkHas("join --remote-only", printed, "lacks the rights for: kubectl debug", "the jobs of ", " spark, ")
	return file
}

func (r kindsRig) checkUpgrade(upgrade func()) {
	const entrypoint = `python -c "import os, time; print('started', flush=True); ` +
		`[time.sleep(0.2) for _ in iter(lambda: os.path.exists('/tmp/go'), True)]; print('gate-open')"`
	r.showRayHeadsOnFailure()
	r.awaitServedBy(firstRelease)
	job := r.submit(sandbox.RayJob.Resource, sandbox.RayJobManifest("long", entrypoint, r.selector))
	r.apply("{apiVersion: v1, kind: Pod, metadata: {name: long}, spec: " + r.gatedPod("main", "true") + "}")
	r.awaitPhase("long", corev1.PodRunning)
	r.awaitStatus(job, "{.jobDeploymentStatus}", "Running")
	head := r.awaitShadows(job, "ray.io/node-type=head", 1, corev1.PodRunning)[0]
	r.awaitShadows(job, "job-name=long", 1, corev1.PodRunning)
	copies := func() []types.UID {
		return []types.UID{r.awaitCopy("long").UID, r.awaitJobCopy(job).GetUID(), r.awaitCopy(head).UID}
	}
	before := copies()

	sh := r.shell()
	sh.checkRefuses("work has not ended", "leave", r.node)
	r.checkHas("status", sh.do("status", r.node), "RayJob", r.remoteNamespace+"/long")
	upgrade()
	r.awaitServedBy(nextRelease)

	r.equal("the copies after the upgrade", copies(), before)
	r.finishPod("long")
	r.awaitPhase("long", corev1.PodSucceeded)
	expect := r.stream("logs", "--follow", "--selector=job-name=long", "--tail=-1")
	expect("started")
	r.openGate(head)
	expect("gate-open")
	r.awaitMirror(job, rayOutcome, "Complete SUCCEEDED")

	for c, account := range map[*sandbox.Cluster]string{r.host: ":farnode-" + r.node, r.remote: ":remote-farnode-" + r.node} {
		requests := c.Audit(r, func(e sandbox.AuditEvent) bool { return strings.HasSuffix(e.User, account) })
		r.equal("farnode has used its own account on "+c.Name, len(requests) > 0, true)
		for _, e := range requests {
			// Rights take a moment to be in force after an install.
			if e.Denied && !probesNodes(e) && e.Time.After(job.GetCreationTimestamp().Time) {
				r.Errorf("the shipped rights do not cover %s", e)
			}
		}
	}
}

// awaitServedBy waits for logs to be served too, which takes the new leader's address and certificate.
func (r kindsRig) awaitServedBy(version string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		if runtime := node.Status.NodeInfo.ContainerRuntimeVersion; runtime != "farnode://"+version {
			return fmt.Errorf("the node is served by %s", runtime)
		}
		return r.host.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", r.node, "proxy/healthz").Do(r.Context()).Error()
	})
}

// checkFence tries, with farnode's own account, what its RBAC rules alone would allow.
func (r kindsRig) checkFence() {
	as := func(stdin string, args ...string) string {
		return r.host.TryKubectl(r, stdin,
			append(args, "--namespace", r.namespace, "--as=system:serviceaccount:farnode:farnode-"+r.node)...).Stderr
	}
	local := r.create("local", "true", unschedulable, func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
	r.checkHas("a delete", as("", "delete", "pod", local.Name), "only pods that are on its own node")
	r.checkHas("a patch", as("", "label", "pod", local.Name, "a=b"), "only pods that are on its own node")
	for words, manifest := range map[string]string{
		"only quota pods and pods": `{apiVersion: v1, kind: Pod, metadata: {name: other},
  spec: {containers: [{name: main, image: none}]}}`,
		"create only its own node": `{apiVersion: v1, kind: Node, metadata: {name: other}}`,
	} {
		r.checkHas("a create", as(manifest, "create", "--validate=false", "-f", "-"), words)
	}
	r.checkHas("a binding",
		as(`{"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "local"}, "target": {"name": "`+r.host.Node+`"}}`,
			"create", "--raw", "/api/v1/namespaces/"+r.namespace+"/pods/local/binding", "-f", "-"), "bind pods only to its own node")
	r.checkHas("a real node's status", as("", "patch", "node", r.host.Node, "--subresource=status", "-p", "{}"), "forbidden")
	r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), local.Name, metav1.DeleteOptions{}))
}
