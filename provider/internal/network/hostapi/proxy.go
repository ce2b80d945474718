// Package hostapi is the TLS proxy through which the pods of listed accounts talk to the host's API server.
//
// A pod presents a token of the remote's. The proxy asks the remote whose that is, finds the host pod in the index, and sends
// the request on with a token that is bound to that host pod. That token goes to the host's API server and nowhere else.
//
// A Proxy lasts as long as this replica leads. Its Authority lasts as long as the process.
package hostapi

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/metrics"
)

// Pods is the index of the node's pods.
type Pods interface {
	ByRemote(types.NamespacedName, types.UID) (podindex.Pair, bool)
}

// Options configure a Proxy.
type Options struct {
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Review asks the remote whose a token is. Its error is cluster.ErrTokenRejected for one that is nobody's.
	Review func(ctx context.Context, token string) (authenticationv1.UserInfo, error)
	Pods   Pods
	// Problem says why Pods may be behind: ErrRefilling, or that the remote cannot be reached.
	Problem func() error
	// Lists reports whether the config in force lists a service account of the host.
	Lists func(namespace, account string) bool
	// RequestToken asks the host for a token that is bound to one of its pods.
	RequestToken func(ctx context.Context, pod *corev1.Pod, lifetime time.Duration) (string, error)
	// Host is the host's API server. Transport leads there, and must add no credentials.
	Host      *url.URL
	Transport http.RoundTripper
	// HostClock and RemoteClock say whether a pod's grace period is over.
	HostClock, RemoteClock *cluster.Clock

	Metrics metrics.HostAPI
	Log     logrus.FieldLogger
}

// Proxy serves the connections that the gateway hands it.
type Proxy struct {
	options  Options
	lifetime context.Context
	listener listener
	// tokens are by the UID of the host pod.
	tokens *cache[types.UID, hostToken]
	// lastCurrent is when Problem was last seen to be nil.
	lastCurrent atomic.Pointer[time.Time]
	inFlight    atomic.Int32
	refusing    atomic.Int32
	// reviewLimit and logLimit bound all sources together, since a relay can invent them.
	reviewLimit, logLimit *rate.Limiter

	// mu guards connections, and makes finding and adding a source one step.
	mu          sync.Mutex
	sources     *lru.Cache
	connections map[*connection]struct{}
}

// New returns a Proxy that closes everything when ctx ends.
func New(ctx context.Context, options Options) *Proxy {
	p := &Proxy{
		options: options, lifetime: ctx, listener: listener{ctx, make(chan *connection)},
		tokens:      newCache[types.UID, hostToken](ctx, maxPods, tokenRenewal, tokenExpiry),
		reviewLimit: rate.NewLimiter(allReviewRate, 2*allReviewRate), logLimit: rate.NewLimiter(5, 100),
		sources: lru.New(maxPods), connections: map[*connection]struct{}{},
	}
	p.lastCurrent.Store(new(time.Now()))
	go p.runServer()
	go p.endLapsedAccess()
	return p
}

func (p *Proxy) serveRequest(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connectionKey{}).(*connection)
	if refused := p.pass(w, r, conn); refused != nil {
		p.refuse(w, r, conn, refused)
	}
}

// pass sends a request on to the host, or says why not.
func (p *Proxy) pass(w http.ResponseWriter, r *http.Request, conn *connection) *refusal {
	leave, refused := p.enter(r.Context(), conn)
	if refused != nil {
		return refused
	}
	defer leave()
	caller, refused := p.identify(r, conn.source)
	if refused != nil {
		return refused
	}
	host, refused := p.awaitAccess(r.Context(), caller, conn.source)
	if refused != nil {
		return refused
	}
	if refused := conn.admit(caller); refused != nil {
		return refused
	}
	if refused := checkRequest(r); refused != nil {
		return refused
	}
	return p.forward(w, r, host)
}
