package kubelet

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// permissions is what the host lets each user do to the node. A user's token is
// their name.
var permissions = map[string][]string{
	"admin":   {"get proxy", "create proxy", "get stats", "get metrics"},
	"reader":  {"get proxy"},
	"scraper": {"get metrics"},
	"prober":  {"get healthz"},
}

// fixture is a kubelet port between a stand-in host and a stand-in remote.
type fixture struct {
	t       *testing.T
	options Options
	host    *http.ServeMux
	ca      authority
	server  *Server
	stop    func()
	notice  atomic.Pointer[string]
}

func newFixture(t *testing.T, remote http.HandlerFunc) *fixture {
	t.Helper()
	f := &fixture{t: t, host: http.NewServeMux(), ca: newAuthority(t)}
	f.host.HandleFunc("POST /apis/authentication.k8s.io/v1/tokenreviews", func(w http.ResponseWriter, r *http.Request) {
		review := decode[authenticationv1.TokenReview](t, r)
		_, review.Status.Authenticated = permissions[review.Spec.Token]
		review.Status.User.Username = review.Spec.Token
		reply(w, review)
	})
	f.host.HandleFunc("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", func(w http.ResponseWriter, r *http.Request) {
		review := decode[authorizationv1.SubjectAccessReview](t, r)
		a := review.Spec.ResourceAttributes
		onOurNode := a.Resource == "nodes" && a.Name == "east"
		review.Status.Allowed = onOurNode && slices.Contains(permissions[review.Spec.User], a.Verb+" "+a.Subresource)
		reply(w, review)
	})
	host := httptest.NewServer(f.host)
	t.Cleanup(host.Close)
	log := logrus.New()
	log.SetOutput(io.Discard)

	client := &rest.Config{Host: host.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
	f.options = Options{
		NodeName: "east", Address: "127.0.0.1", Log: log,
		Host:         kubernetes.NewForConfigOrDie(client),
		ConfigMaps:   (&cluster.Clients{Core: kubernetes.NewForConfigOrDie(client)}).CoreSource("configmaps"),
		Remote:       newRemote(t, remote),
		Pods:         &testPods{},
		Notice:       func(problem string) { f.notice.Store(&problem) },
		ClientCAFile: filepath.Join(t.TempDir(), "ca.crt"),
		CertFile:     filepath.Join(t.TempDir(), "tls.crt"),
		KeyFile:      filepath.Join(t.TempDir(), "tls.key"),
	}
	check(t, os.WriteFile(f.options.ClientCAFile, f.ca.pem(), 0o600))
	f.writeCertificate("first", time.Hour)
	return f
}

// serve starts a port that is ready for requests.
func serve(t *testing.T, remote http.HandlerFunc) *fixture {
	t.Helper()
	f := newFixture(t, remote)
	f.start(nil)
	f.awaitNotice("")
	return f
}

func (f *fixture) start(adjust func(*Server)) {
	f.t.Helper()
	f.server = must(New(f.options))
	if adjust != nil {
		adjust(f.server)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- f.server.Run(ctx) }()
	f.stop = cancel
	f.t.Cleanup(func() { cancel(); check(f.t, <-done) })
}

func (f *fixture) writeCertificate(name string, life time.Duration) {
	certPEM, keyPEM := f.ca.issue(name, life)
	check(f.t, os.WriteFile(f.options.CertFile, certPEM, 0o600))
	check(f.t, os.WriteFile(f.options.KeyFile, keyPEM, 0o600))
}

// awaitNotice waits for a notice that contains part, or for an empty one.
func (f *fixture) awaitNotice(part string) {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("the notice %q", part), func() bool {
		notice := f.notice.Load()
		if notice == nil {
			return false
		}
		if part == "" {
			return *notice == ""
		}
		return strings.Contains(*notice, part)
	})
}

func (f *fixture) address() string { return fmt.Sprintf("127.0.0.1:%d", f.server.Port()) }

func (f *fixture) tls(certificates ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(f.ca.certificate)
	return &tls.Config{RootCAs: roots, Certificates: certificates, MinVersion: tls.VersionTLS12}
}

// served is the certificate that a new connection gets, verified.
func (f *fixture) served() *x509.Certificate {
	connection := must(tls.Dial("tcp", f.address(), f.tls()))
	defer func() { _ = connection.Close() }()
	return connection.ConnectionState().PeerCertificates[0]
}

func (f *fixture) open(method, path string, header http.Header, certificates ...tls.Certificate) *http.Response {
	request := must(http.NewRequestWithContext(f.t.Context(), method, "https://"+f.address()+path, nil))
	request.Header = header
	return must((&http.Transport{TLSClientConfig: f.tls(certificates...), DisableKeepAlives: true}).RoundTrip(request))
}

func (f *fixture) call(method, path string, header http.Header, certificates ...tls.Certificate) (int, string) {
	response := f.open(method, path, header, certificates...)
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func as(user string) http.Header { return http.Header{"Authorization": {"Bearer " + user}} }

func upgrading(user, protocol string) http.Header {
	header := as(user)
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", protocol)
	return header
}

type testPods struct{ running []Pair }

func (p *testPods) Running() []Pair { return p.running }

// HostPod gives each pod its name as its UID.
func (p *testPods) HostPod(_ context.Context, namespace, name string) (*corev1.Pod, error) {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}, nil
}

func (p *testPods) Locate(ctx context.Context, host *corev1.Pod) (Target, error) {
	switch host.Namespace + "/" + host.Name {
	case "team/silent":
		<-ctx.Done()
		return Target{}, apierrors.NewServiceUnavailable("the remote is silent")
	case "team/web":
		return Target{"shared", "web-x1"}, nil
	case "team/odd":
		return Target{"shared", "../secrets"}, nil
	case "team/offline":
		return Target{}, apierrors.NewServiceUnavailable("the remote is unreachable")
	}
	return Target{}, apierrors.NewNotFound(corev1.Resource("pods"), host.Name)
}

type testRemote struct {
	*httptest.Server
	transport http.RoundTripper
}

func newRemote(t *testing.T, handler http.HandlerFunc) testRemote {
	server := httptest.NewTLSServer(http.StripPrefix("/prefix", handler))
	t.Cleanup(server.Close)
	return testRemote{server, transport.NewBearerAuthRoundTripper("farnode", server.Client().Transport)}
}

func (r testRemote) URL() *url.URL                       { return must(url.Parse(r.Server.URL + "/prefix/")) }
func (r testRemote) Transport() http.RoundTripper        { return r.transport }
func (r testRemote) UpgradeTransport() http.RoundTripper { return r.transport }

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	return authority{must(certutil.NewSelfSignedCACert(certutil.Config{CommonName: t.Name()}, key)), key}
}

func (a authority) pem() []byte { return must(certutil.EncodeCertificates(a.certificate)) }

func (a authority) sign(request *x509.CertificateRequest, life time.Duration) []byte {
	template := &x509.Certificate{
		Subject: request.Subject, IPAddresses: request.IPAddresses,
		NotBefore: time.Now(), NotAfter: time.Now().Add(life),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der := must(x509.CreateCertificate(rand.Reader, template, a.certificate, request.PublicKey, a.key))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (a authority) issue(name string, life time.Duration) (certPEM, keyPEM []byte) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	request := &x509.CertificateRequest{Subject: pkix.Name{CommonName: name}, PublicKey: key.Public()}
	request.IPAddresses = append(request.IPAddresses, []byte{127, 0, 0, 1})
	return a.sign(request, life), must(keyutil.MarshalPrivateKeyToPEM(key))
}

func (a authority) client(name string) tls.Certificate {
	return must(tls.X509KeyPair(a.issue(name, time.Hour)))
}

func decode[T any](t *testing.T, r *http.Request) *T {
	var object T
	if err := json.NewDecoder(r.Body).Decode(&object); err != nil {
		t.Errorf("%s: %v", r.URL, err)
	}
	return &object
}

func reply(w http.ResponseWriter, object any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, 20*time.Second, true,
		func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("timed out waiting for %s", what)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
