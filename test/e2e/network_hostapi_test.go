package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	// The second account keeps the relays and the proxy on when the first is removed.
	listedAccounts = "hostAPI: [{namespace: $NAMESPACE, serviceAccount: workflow}, {namespace: $NAMESPACE, serviceAccount: spare}]"
	// untilLetGo runs on after SIGTERM, until the test makes a file.
	untilLetGo = "trap 'touch /tmp/stopping' TERM; until [ -e /tmp/go ]; do sleep 1; done"
)

// proxyRig has a caller in each kind of pod. worker and short are copies of the listed account.
type proxyRig struct {
	account                           *sandbox.User
	worker, short, unlisted, stranger *apiCaller
}

func TestOnlyALiveCopyOfAListedAccountActsOnTheHostAndNoTokenLeavesIt(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{network: listedAccounts, relay: "replicas: 1"})
	// The account's own rules allow a TokenRequest, so only the proxy stands in its way.
	p := &proxyRig{account: r.host.ServiceAccount(t, r.namespace, "workflow", sandbox.Rule("", "configmaps", "get list watch create"),
		sandbox.Rule("", "pods pods/log pods/exec pods/portforward serviceaccounts/token", "get create"))}
	listed := func(pod *corev1.Pod) {
		pod.Spec.ServiceAccountName, pod.Spec.TerminationGracePeriodSeconds = "workflow", new(int64(3600))
	}
	r.create("worker", "echo started; echo served > /tmp/index.html; httpd -p 8000 -h /tmp; "+untilStopped, listed)
	r.create("short", untilLetGo, listed)
	r.create("unlisted", untilStopped)
	p.worker = r.awaitCaller("worker", nil)
	r.remote.Apply(t, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: stranger}, spec: {serviceAccountName: %s,
  containers: [{name: main, image: %q, command: [sh, -c, %q]}]}}`, r.awaitCopy("worker").Spec.ServiceAccountName, sandbox.BusyboxImage, untilStopped))
	p.short, p.unlisted, p.stranger = r.awaitCaller("short", nil), r.awaitCaller("unlisted", p.worker), r.awaitCaller("stranger", p.worker)
	// A failure must not leave it to its long grace period.
	t.Cleanup(func() {
		_ = r.remote.Client.CoreV1().Pods(r.remoteNamespace).Delete(context.Background(), "short", metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	})

	r.runSteps(
		step{"a copy acts as its host pod, and the audit log says so", p.checkIdentity},
		step{"everybody else is refused", p.checkRefusals},
		step{"logs, port-forward and a large list pass", p.checkStreams},
		step{"no token of the host's is on the remote", p.checkNoTokenLeft},
		step{"a pod keeps its access while it stops, and no longer", p.checkEnd},
		step{"a reload ends the streams of an account that it removes, and no other", p.checkRemoval},
		// This is last, since the remote's node can learn that the relay had no tunnel after it has one again, and refuse connections then.
		step{"a restart keeps the certificate", p.checkRestart},
	)
}

func (r *rig) listAs(c *apiCaller) error {
	_, err := c.client().CoreV1().ConfigMaps(r.namespace).List(r.Context(), metav1.ListOptions{Limit: 1})
	return err
}

// awaitAPIRefusal takes any earlier answer but a success, since the way to the proxy or its index may be late.
func (r *rig) awaitAPIRefusal(request func() error, code int, why string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		err := request()
		if err == nil {
			r.Fatalf("a request was let in, and not refused with %q", why)
		}
		hasCode := apierrors.IsUnauthorized(err) == (code == http.StatusUnauthorized) && apierrors.IsForbidden(err) == (code == http.StatusForbidden)
		return wantThat(hasCode && strings.Contains(err.Error(), why), "got %v, want %d and %q", err, code, why)
	})
}

func (p *proxyRig) checkIdentity(r *rig) {
	for name, c := range map[string]*apiCaller{"worker": p.worker, "short": p.short} {
		sandbox.Eventually(r, func() error { return r.listAs(c) })
		_, err := c.client().CoreV1().ConfigMaps(r.namespace).
			Create(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "by-" + name}}, metav1.CreateOptions{})
		r.must(err)
		host, err := r.hostPod(name)
		r.must(err)
		parityAwait(r, "the audit log of "+name, regexp.QuoteMeta(fmt.Sprint([]string{p.account.Name, name, string(host.UID)})), func() (any, error) {
			var who []string
			for _, e := range r.host.Audit(r, func(e sandbox.AuditEvent) bool {
				return e.Object.Namespace == r.namespace && e.Object.Name == "by-"+name
			}) {
				who = append(who, e.User, e.Pod, e.PodUID)
			}
			return who, nil
		})
	}
	// farnode may read this Secret, and the account may not.
	r.awaitAPIRefusal(func() error {
		_, err := p.worker.client().CoreV1().Secrets(metav1.NamespaceSystem).Get(r.Context(), "hostapi-farnode-"+r.node, metav1.GetOptions{})
		return err
	}, http.StatusForbidden, p.account.Name)
}

func (p *proxyRig) checkRefusals(r *rig) {
	for _, c := range []struct {
		caller *apiCaller
		code   int
		why    string
	}{
		{p.worker.with(""), http.StatusUnauthorized, "no bearer token"},
		{p.worker.with(p.account.Token), http.StatusUnauthorized, "the remote does not accept the token"},
		{p.worker.with(r.remote.ServiceAccount(r, r.remoteNamespace, "podless").Token), http.StatusForbidden, "bound to no pod"},
		{p.unlisted, http.StatusForbidden, "does not list the service account " + r.namespace + "/default"},
		{p.stranger.with(p.worker.token), http.StatusForbidden, "the token is another pod's"},
		{p.stranger, http.StatusForbidden, "stranger on the remote stands for no pod of the host"},
	} {
		r.awaitAPIRefusal(func() error { return r.listAs(c.caller) }, c.code, c.why)
	}
	r.awaitAPIRefusal(func() error {
		_, err := p.worker.client().CoreV1().ServiceAccounts(r.namespace).
			CreateToken(r.Context(), "workflow", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		return err
	}, http.StatusForbidden, "may not make a TokenRequest")
	r.equal("the account's TokenRequests at the host", len(r.host.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.User == p.account.Name && e.Object.Subresource == "token"
	})), 0)
	r.awaitSeries(`farnode_host_api_requests_total{result="unknown_pod"} [1-9]\d*`)
}

func (p *proxyRig) checkStreams(r *rig) {
	r.awaitPhase("worker", corev1.PodRunning)
	r.awaitLine(r.startKubectlAs(p.worker, "", "logs", "--follow", "worker"), "started")

	forwarding := r.awaitLine(r.startKubectlAs(p.worker, "", "port-forward", "--address=127.0.0.1", "worker", ":8000"), "Forwarding from")
	parityAwait(r, "the forwarded port's answer", "served\n", func() (any, error) {
		_, body := r.fetch(http.DefaultClient, "http://"+strings.Fields(forwarding)[2], "")
		return body, nil
	})

	const count, size = 3, 512 << 10
	data, configMaps := make([]byte, size), p.worker.client().CoreV1().ConfigMaps(r.namespace)
	_, _ = rand.Read(data)
	for i := range count {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("large-", i), Labels: map[string]string{"large": ""}}
		_, err := configMaps.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: meta, BinaryData: map[string][]byte{"data": data}}, metav1.CreateOptions{})
		r.must(err)
	}
	list, err := configMaps.List(r.Context(), metav1.ListOptions{LabelSelector: "large"})
	r.must(err)
	r.equal("whole items in the list",
		len(slices.DeleteFunc(list.Items, func(c corev1.ConfigMap) bool { return !bytes.Equal(c.BinaryData["data"], data) })), count)
}

var jwtPattern = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+`)

// checkNoTokenLeft asks the host about every token that it finds. The pod lives, so one that farnode has asked for would pass.
func (p *proxyRig) checkNoTokenLeft(r *rig) {
	texts := []string{r.farnode.Log(), r.remoteKubectl("get", "pods,configmaps,services,serviceaccounts,events", "--output=json", "--show-managed-fields")}
	secrets, err := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).List(r.Context(), metav1.ListOptions{})
	r.must(err)
	for _, secret := range secrets.Items {
		texts = append(texts, fmt.Sprintf("%s %s", secret.Annotations, secret.Data))
	}
	environment, err := os.ReadFile(p.worker.process.File("environ"))
	r.must(err)
	texts = append(texts, string(environment))
	files := os.DirFS(p.worker.process.File("root"))
	r.must(fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "proc" || name == "sys" {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = fs.ReadFile(files, name)
			texts = append(texts, string(content))
		}
		return err
	}))

	isHosts := func(token string) bool {
		review, err := r.host.Client.AuthenticationV1().TokenReviews().
			Create(r.Context(), &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
		r.must(err)
		return review.Status.Authenticated
	}
	found := jwtPattern.FindAllString(strings.Join(texts, "\n"), -1)
	r.equal("the search finds the pod's own token", slices.Contains(found, p.worker.token), true)
	r.equal("it would know a token of the host's", isHosts(jwtPattern.FindString(p.account.Token)), true)
	r.equal("it finds one", slices.ContainsFunc(found, isHosts), false)
	r.equal("it finds a key", strings.Contains(strings.Join(texts, "\n"), "PRIVATE KEY-----"), false)
}

func (p *proxyRig) checkEnd(r *rig) {
	r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "short", metav1.DeleteOptions{}))
	sandbox.Eventually(r, func() error {
		_, err := os.Stat(p.short.process.File("root/tmp/stopping"))
		return err
	})
	r.awaitSeries("farnode_host_api_open_requests 0")
	watch, err := p.short.client().CoreV1().ConfigMaps(r.namespace).Watch(r.Context(), metav1.ListOptions{LabelSelector: "none"})
	r.must(err)
	defer watch.Stop()
	r.awaitSeries("farnode_host_api_open_requests 1")

	// The watch's socket is the test's, so it stays open when the pod's processes and its network have gone.
	r.must(os.WriteFile(p.short.process.File("root/tmp/go"), nil, 0o644))
	r.awaitSeries("farnode_host_api_open_requests 0")
	awaitGone(r, r.remotePod, "short")
	r.awaitAPIRefusal(func() error { return r.listAs(p.worker.with(p.short.token)) }, http.StatusUnauthorized, "its pod has gone")
}

func (p *proxyRig) checkRemoval(r *rig) {
	r.awaitCondition("KubeletAPIReady", corev1.ConditionTrue)
	sandbox.Eventually(r, func() error { _, err := parityLog(r, "worker", "main"); return err })
	watch := r.startKubectlAs(p.worker, "", "get", "configmaps", "--watch", "--output=name", "--selector=!large")
	sessions := []kubectlStream{
		r.startKubectlAs(p.worker, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=true", "exec", "--stdin", "worker", "--", "cat"),
		r.startKubectlAs(p.worker, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false", "exec", "--stdin", "worker", "--", "cat"),
	}
	checkOpen := func(word string) {
		r.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + word + "}}")
		r.awaitLine(watch, word)
		for _, session := range sessions {
			r.checkEchoes(session, word)
		}
	}
	checkOpen("before")
	r.reconfigure(r.networkConfig(listedAccounts, "replicas: 1") + "capacity: {cpu: 7}\n")
	r.awaitOffer("cpu=7/7")
	checkOpen("after")

	r.reconfigure(r.networkConfig("hostAPI: [{namespace: $NAMESPACE, serviceAccount: spare}]", "replicas: 1"))
	for _, stream := range append(sessions, watch) {
		r.awaitLine(stream, "")
	}
	r.awaitAPIRefusal(func() error { return r.listAs(p.worker) }, http.StatusForbidden, "does not list the service account "+r.namespace+"/workflow")
}

func (p *proxyRig) checkRestart(r *rig) {
	served := func() (certificate []byte) {
		sandbox.Eventually(r, func() error { return r.listAs(p.worker) })
		sandbox.Eventually(r, func() error {
			conn, err := tls.Dial("tcp", p.worker.entrance, &tls.Config{InsecureSkipVerify: true})
			if err != nil {
				return err
			}
			defer conn.Close()
			certificate = conn.ConnectionState().PeerCertificates[0].Raw
			return nil
		})
		return certificate
	}
	r.reconfigure(r.networkConfig(listedAccounts, "replicas: 1"))
	before := served()
	r.equal("exit code", r.farnode.Stop(), 0)
	r.farnode.Restart()
	r.equal("the certificate is the same", bytes.Equal(served(), before), true)
}
