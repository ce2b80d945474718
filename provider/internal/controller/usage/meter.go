package usage

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/metrics"
)

const (
	// lag gives the end of a pod time to reach the host before the time after it is counted. A counter cannot go back.
	lag = 5 * time.Second
	// maxSkew is how far the remote's clock may have been set back. A later watermark is a mistake, and would stop the counters.
	maxSkew = time.Hour
)

// Meter holds one process's accounts.
type Meter struct {
	add func(map[metrics.UsageSeries]float64)

	// mu guards the rest.
	mu     sync.Mutex
	ledger *ledger
	// current is when the host's pods last showed what ran on the remote.
	current time.Time
}

// NewMeter returns a Meter that gives what it counts to add.
func NewMeter(add func(map[metrics.UsageSeries]float64)) *Meter {
	return &Meter{add: add, ledger: newLedger()}
}

// Stamp moves the watermark on the leader's Lease, which must be as the host has it.
// Call stored if the host then takes the Lease, and before the next Stamp.
func (m *Meter) Stamp(lease *metav1.ObjectMeta, now time.Time) (stored func()) {
	from, err := time.Parse(time.RFC3339Nano, lease.Annotations[marks.CountedUntilAnnotation])
	if err != nil || from.After(now.Add(maxSkew)) {
		// There is no telling what has been counted.
		from = now.UTC()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	to := latest(from, m.ledger.until, m.horizonLocked())
	metav1.SetMetaDataAnnotation(lease, marks.CountedUntilAnnotation, to.Format(time.RFC3339Nano))
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.add(m.ledger.count(from, to))
	}
}

// horizonLocked is the time up to which a pod that shows as running has run.
func (m *Meter) horizonLocked() time.Time { return m.current.Add(-lag).UTC() }

// noteCurrent says that the host's pods show what runs on the remote.
func (m *Meter) noteCurrent(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current = now
}

func (m *Meter) observe(r run, gone bool, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := m.horizonLocked()
	if isStillCurrent := now.Sub(m.current) <= 2*tick; isStillCurrent {
		seen = now
	}
	m.ledger.observe(r, seen)
	if gone {
		m.ledger.lose(r.id, seen)
	}
}

// beginTerm ends every run, since no watch reports a pod that went between two terms. The new term's list brings the others back.
func (m *Meter) beginTerm() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.loseAll(m.horizonLocked())
}
