package hostapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/metrics"
)

const (
	borrowed = "borrowed"
	team     = "team"
	workflow = "workflow"
	// hostSecret starts every token of the host's.
	hostSecret = "host-secret"
	configMaps = "/api/v1/namespaces/team/configmaps"
)

// world is a proxy between a played remote and a played host. It has no socket, so its clock is synctest's, and a minute takes no time.
type world struct {
	*testing.T
	proxy   *Proxy
	stop    context.CancelFunc
	roots   *x509.CertPool
	metrics *metrics.Metrics
	log     *logtest.Hook

	// mu guards the rest.
	mu                  sync.Mutex
	pairs               map[types.UID]podindex.Pair
	users               map[string]authenticationv1.UserInfo
	unlisted            bool
	problem             error
	reviewErr, tokenErr error
	dialErr             error
	// latency is that of a review and of a TokenRequest.
	latency         time.Duration
	reviews, tokens int
	answer          http.HandlerFunc
	received        []*http.Request
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(newWorld(t)) })
}

func newWorld(t *testing.T) *world {
	log, hook := logtest.NewNullLogger()
	w := &world{
		T: t, log: hook, roots: x509.NewCertPool(), metrics: metrics.New("east", func() metrics.Snapshot { return metrics.Snapshot{} }),
		pairs: map[types.UID]podindex.Pair{}, users: map[string]authenticationv1.UserInfo{},
		answer: func(rw http.ResponseWriter, r *http.Request) { _, _ = io.Copy(rw, r.Body) },
	}
	authority := NewAuthority(AuthorityOptions{Domain: func() string { return "cluster.local" }})
	var err error
	authority.current, err = newCA("east", time.Now())
	w.must(err)
	w.roots.AppendCertsFromPEM(authority.current.certPEM)

	hostListener := listener{t.Context(), make(chan *connection)}
	go (&http.Server{Handler: http.HandlerFunc(w.serveHost)}).Serve(hostListener) //nolint:errcheck // It ends with the test.
	ctx, stop := context.WithCancel(t.Context())
	w.stop, w.proxy = stop, New(ctx, Options{
		Certificate: authority.Certificate, Review: w.review, Pods: w, RequestToken: w.requestToken, Metrics: w.metrics.HostAPI, Log: log,
		Problem: func() error { return read(w, &w.problem) },
		Lists: func(namespace, account string) bool {
			return namespace == team && account == workflow && !read(w, &w.unlisted)
		},
		Host: &url.URL{Scheme: "http", Host: "host", Path: "/"},
		Transport: &http.Transport{DisableCompression: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			if err := read(w, &w.dialErr); err != nil {
				return nil, err
			}
			near, far := w.wire()
			select {
			case hostListener.accepted <- &connection{Conn: far, cancel: func() {}}:
			case <-t.Context().Done():
			}
			return near, nil
		}},
	})
	// The clock stops with the test, so what waits on a timer must end before that.
	t.Cleanup(func() { time.Sleep(5 * time.Minute) })
	return w
}

func read[T any](w *world, field *T) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return *field
}

func write[T any](w *world, field *T, value T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*field = value
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// wire returns the two ends of a connection that buffers, as a socket does.
func (w *world) wire() (net.Conn, net.Conn) {
	a, innerA := net.Pipe()
	b, innerB := net.Pipe()
	carry := func(from, to net.Conn) {
		buffered := make(chan []byte, 512)
		go func() {
			defer to.Close()
			for data := range buffered {
				_, _ = to.Write(data)
			}
		}()
		defer close(buffered)
		for buffer := make([]byte, 4<<10); ; {
			count, err := from.Read(buffer)
			if err != nil {
				return
			}
			buffered <- bytes.Clone(buffer[:count])
		}
	}
	go carry(innerA, innerB)
	go carry(innerB, innerA)
	context.AfterFunc(w.Context(), func() { _, _ = a.Close(), b.Close() })
	return a, b
}

func (w *world) ByRemote(key types.NamespacedName, uid types.UID) (podindex.Pair, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pair, found := w.pairs[uid]
	return pair, found && cluster.Key(pair.Remote) == key
}

func (w *world) review(_ context.Context, token string) (authenticationv1.UserInfo, error) {
	time.Sleep(read(w, &w.latency))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reviews++
	user, known := w.users[token]
	if !known && w.reviewErr == nil {
		return user, cluster.ErrTokenRejected
	}
	return user, w.reviewErr
}

func (w *world) requestToken(_ context.Context, pod *corev1.Pod, _ time.Duration) (string, error) {
	time.Sleep(read(w, &w.latency))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tokens++
	return fmt.Sprint(hostSecret, "-", pod.UID, "-", w.tokens), w.tokenErr
}

func (w *world) serveHost(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	w.received = append(w.received, r.Clone(r.Context()))
	answer := w.answer
	w.mu.Unlock()
	answer(rw, r)
}

func (w *world) lastReceived() *http.Request {
	w.Helper()
	all := read(w, &w.received)
	if len(all) == 0 {
		w.Fatal("nothing has reached the host")
	}
	return all[len(all)-1]
}

func (w *world) checkCounts(reviews, tokens, received int) {
	w.Helper()
	synctest.Wait()
	got := [3]int{read(w, &w.reviews), read(w, &w.tokens), len(read(w, &w.received))}
	if want := [3]int{reviews, tokens, received}; got != want {
		w.Errorf("reviews, TokenRequests and requests at the host: got %v, want %v", got, want)
	}
}

func (w *world) logged() (all string) {
	for _, entry := range w.log.AllEntries() {
		all += fmt.Sprintln(entry.Message, entry.Data)
	}
	return all
}

func (w *world) scrape() string {
	page := httptest.NewRecorder()
	w.metrics.Handler().ServeHTTP(page, httptest.NewRequestWithContext(w.Context(), http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

// pod is a copy of a listed account, and its client.
type pod struct {
	*world
	pair             podindex.Pair
	token, namespace string
	address          netip.Addr
	transport        *http.Transport
}

// addPod returns a pod that speaks HTTP/2.
func (w *world) addPod(name string) *pod {
	address := netip.AddrFrom4([4]byte{10, 0, 0, byte(1 + len(read(w, &w.users)))})
	p := &pod{world: w, token: "remote-token-" + name, namespace: borrowed, address: address, pair: newPair(name, address)}
	p.speak(true)
	w.mu.Lock()
	w.users[p.token] = authenticationv1.UserInfo{
		Username: serviceaccount.MakeUsername(borrowed, "default"),
		Extra:    map[string]authenticationv1.ExtraValue{serviceaccount.PodNameKey: {name}, serviceaccount.PodUIDKey: {"remote-" + name}},
	}
	w.mu.Unlock()
	p.change(func(_, _ *corev1.Pod) {})
	return p
}

func newPair(name string, address netip.Addr) podindex.Pair {
	return podindex.Pair{
		Host: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name, UID: types.UID(name)},
			Spec:       corev1.PodSpec{ServiceAccountName: workflow},
		},
		Remote: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: borrowed, Name: name, UID: types.UID("remote-" + name)},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning, PodIP: address.String(), PodIPs: []corev1.PodIP{{IP: address.String()}}},
		},
	}
}

// change puts the pod in the index, edited.
func (p *pod) change(edit func(host, remote *corev1.Pod)) {
	pair := podindex.Pair{Host: p.pair.Host.DeepCopy(), Remote: p.pair.Remote.DeepCopy()}
	edit(pair.Host, pair.Remote)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pairs[pair.Remote.UID] = pair
}

func (p *pod) leaveIndex() {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.pairs, p.pair.Remote.UID)
}

func (p *pod) dial() net.Conn {
	near, far := p.wire()
	go p.proxy.ServeConn(far, p.namespace, p.address)
	return near
}

// speak gives the pod a new client, with no connection.
func (p *pod) speak(http2 bool) {
	p.transport = &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return p.dial(), nil },
		TLSClientConfig: &tls.Config{RootCAs: p.roots}, ForceAttemptHTTP2: http2, DisableCompression: true,
	}
}

// send takes a target that goes on the wire as it is, and headers as names and values in turn.
func (p *pod) send(method, target, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(p.Context(), method, "https://"+serviceName, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.Opaque, request.URL.RawQuery, _ = strings.Cut(target, "?")
	if strings.HasPrefix(target, "//") {
		request.URL.Opaque, request.URL.Path = "", request.URL.Opaque
	}
	if p.token != "" {
		request.Header.Set("Authorization", "Bearer "+p.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return p.transport.RoundTrip(request)
}

// reply is a whole response. A request that failed has the code 0, and its error as the body.
type reply struct {
	code            int
	header, trailer http.Header
	body            string
}

func (p *pod) do(method, target, body string, headers ...string) reply {
	response, err := p.send(method, target, body, headers...)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	whole, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, response.Trailer, string(whole)}
}

func (p *pod) get() reply { return p.do(http.MethodGet, configMaps, "") }

func (w *world) checkOK(r reply) {
	w.Helper()
	if r.code != http.StatusOK {
		w.Errorf("got %d %s, want 200", r.code, r.body)
	}
}

// checkRefused wants a Status that says why, and that asks the client to try again only if that can help.
func (w *world) checkRefused(r reply, code int, why string) {
	w.Helper()
	var status metav1.Status
	err := json.Unmarshal([]byte(r.body), &status)
	if err != nil || r.code != code || status.Kind != "Status" || int(status.Code) != code || !strings.Contains(status.Message, why) {
		w.Errorf("got %d %s, want a Status with %d and %q", r.code, r.body, code, why)
	}
	if got, want := r.header.Get("Retry-After") != "", code > http.StatusForbidden; got != want {
		w.Errorf("the answer %d has Retry-After: %t", r.code, got)
	}
}
