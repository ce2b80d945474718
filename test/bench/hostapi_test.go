//go:build bench

package bench

import (
	"context"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	hostAPISetting = "hostAPI: [{namespace: %[1]s, serviceAccount: default}], "
	apiServerName  = "kubernetes.default.svc"
	apiRequests    = 100
)

func TestHostAPI(t *testing.T) {
	r := realRig(t)
	r.remote.LoadRelayImage(t)
	near := r.startNetwork("hostapi/near", r.remoteAccount.Kubeconfig, hostAPISetting)
	far := r.startNetwork("hostapi/far", r.remote.FromAfar(t, r.remoteAccount, addedRoundTrip/2), hostAPISetting)
	near.awaitPaths()
	far.awaitPaths()
	near.apiRequests()
	far.apiRequests()
}

// apiRequests takes a request on an open connection of kubectl for a round trip to the remote, as connects does.
func (n *network) apiRequests() {
	read := sandbox.Rule("", "configmaps", "get")
	n.host.Grant(n, &sandbox.User{Name: "system:serviceaccount:" + n.namespace + ":default"}, n.namespace, read)
	n.host.Apply(n, n.namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: small}, data: {a: b}}")
	local := rest.CopyConfig(n.host.ServiceAccount(n, n.namespace, "local", read).Config)
	local.QPS = -1
	fromHost, fromPod := kubernetes.NewForConfigOrDie(local), n.inClusterClient()
	get := func(client kubernetes.Interface) error {
		_, err := client.CoreV1().ConfigMaps(n.namespace).Get(n.ctx, "small", metav1.GetOptions{})
		return err
	}
	timeGet := func(client kubernetes.Interface) float64 {
		began := time.Now()
		n.must(get(client))
		return millis(time.Since(began))
	}
	kubectl := n.open(n.kubectl)
	defer kubectl.Close()
	n.timeOne(kubectl, ping)
	timeGet(fromHost)
	sandbox.Eventually(n, func() error { return get(fromPod) })

	before := n.lookups()
	var direct, proxied, roundTrips []float64
	for range apiRequests {
		direct, proxied = append(direct, timeGet(fromHost)), append(proxied, timeGet(fromPod))
		roundTrips = append(roundTrips, n.timeOne(kubectl, ping))
	}
	n.Logf("%s: %.2f ms from the host, %.2f ms from the pod", n.name, median(direct), median(proxied))
	n.ratio(n.name, median(proxied)-median(direct), median(roundTrips))
	n.count("hostapi/lookups", float64(n.lookups()-before))
}

// inClusterClient has the address, the token and the CA of the forwarded pod.
func (n *network) inClusterClient() kubernetes.Interface {
	pod, process := n.awaitPod(sandbox.BusyboxImage)
	standIn, err := player.Resolve(pod.Spec, apiServerName, 443)
	n.must(err)
	files := process.File("root/var/run/secrets/kubernetes.io/serviceaccount/")
	token, err := os.ReadFile(files + "token")
	n.must(err)
	return kubernetes.NewForConfigOrDie(&rest.Config{
		Host: "https://" + apiServerName, BearerToken: string(token), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAFile: files + "ca.crt"},
		Dial:  func(context.Context, string, string) (net.Conn, error) { return process.Dial(standIn, dialTimeout) },
		Proxy: http.ProxyURL(nil),
	})
}

// lookups counts the reviews and TokenRequests for the pod in the two audit logs.
func (n *network) lookups() int {
	reviews := n.remote.Audit(n, func(e sandbox.AuditEvent) bool {
		return e.Object.Resource == "selfsubjectreviews" && e.User == "system:serviceaccount:"+n.namespace+":default"
	})
	tokens := n.host.Audit(n, func(e sandbox.AuditEvent) bool {
		return e.Object.Subresource == "token" && e.Object.Namespace == n.namespace && isFarnode(e.User)
	})
	if len(reviews) == 0 || len(tokens) == 0 {
		n.Fatalf("the audit logs have %d reviews and %d TokenRequests, and so lack the first", len(reviews), len(tokens))
	}
	return len(reviews) + len(tokens)
}
