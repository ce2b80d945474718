package hostapi

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// The limits of one source.
const (
	requestRate, requestBurst = 50, 300
	// maxDelay is how long a request waits for its turn. So a client that sends one at a time is slowed, and never refused.
	maxDelay       = time.Second
	maxInFlight    = 128
	maxConnections = 128
	// spareConnections are accepted past the limit, to answer 429. Any more are closed at once.
	spareConnections = 32
	// maxRefusing bounds the refusals that are being sent, which pile up if a client asks and does not read.
	maxRefusing = 4 * maxInFlight
	// A pod has one token at a time, so few reviews will do.
	reviewRate, reviewBurst = 1, 5
	maxTokens               = 8
	maxHeaderBytes          = 64 << 10
	maxUploadBuffer         = 256 << 10
)

// The limits of all together, which bound farnode's memory and its load on the remote.
const (
	maxPods       = 16384
	allInFlight   = 4096
	allReviewRate = 200
	// Past allRefusing, each source may have one refusal on its way. A relay can invent sources, so maxRefusing alone bounds little.
	allRefusing = 4096
)

// source is an address in a remote namespace. Limits go by that, as they must hold before a token has said which pod it is.
type source struct {
	sourceKey
	connections, inFlight, refusing atomic.Int32
	handshakes, requests, reviews   *rate.Limiter
	// callers are by the digest of a token. Each source has its own, so that its bad tokens push out nobody else's.
	callers *cache[[sha256.Size]byte, caller]
	logged  rate.Sometimes
}

type sourceKey struct {
	namespace string
	address   netip.Addr
}

func (p *Proxy) sourceOf(namespace string, address netip.Addr) *source {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := sourceKey{namespace, address}
	if known, found := p.sources.Get(key); found {
		return known.(*source)
	}
	s := &source{
		sourceKey:  key,
		handshakes: rate.NewLimiter(requestRate, maxConnections+spareConnections),
		requests:   rate.NewLimiter(requestRate, requestBurst),
		reviews:    rate.NewLimiter(reviewRate, reviewBurst),
		callers:    newCache[[sha256.Size]byte, caller](p.lifetime, maxTokens, reviewRenewal, reviewExpiry),
		logged:     rate.Sometimes{First: 5, Interval: time.Minute},
	}
	p.sources.Add(key, s)
	return s
}

var tooManyConnections = tooMany("this pod has %d connections open already", maxConnections)

// enter counts a request against the limits, and waits for its turn.
func (p *Proxy) enter(ctx context.Context, conn *connection) (leave func(), refused *refusal) {
	s := conn.source
	ofSource, ofAll := s.inFlight.Add(1), p.inFlight.Add(1)
	leave = func() {
		s.inFlight.Add(-1)
		p.inFlight.Add(-1)
	}
	ctx, cancel := context.WithTimeout(ctx, maxDelay)
	defer cancel()
	switch {
	case conn.surplus:
		refused = tooManyConnections
	case ofSource > maxInFlight:
		refused = tooMany("this pod has %d requests open already", maxInFlight)
	case ofAll > allInFlight:
		refused = tooMany("the node's pods have %d requests open already", allInFlight)
	case s.requests.Wait(ctx) != nil:
		refused = tooMany("this pod makes more than %d requests a second", requestRate)
	default:
		return leave, nil
	}
	leave()
	return nil, refused
}
