package bridge

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A standby takes over within leaseDuration + 2 * 2.2 * retryPeriod of a crash, and 2.2 * retryPeriod of a clean stop.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 9 * time.Second
	retryPeriod   = time.Second
	// leaseMargin is left between the last request of one leader and the first of the next.
	leaseMargin = 2 * time.Second
)

// elector makes one replica at a time serve the node. It is also the lock, so that it sees each renewal.
type elector struct {
	*resourcelock.LeaseLock
	bridge  *bridge
	renewed atomic.Pointer[time.Time]
	// written is the record of the last renewal.
	written atomic.Pointer[resourcelock.LeaderElectionRecord]
}

func newElector(b *bridge) *elector {
	// No two live processes can have both of these, and one that restarts finds its own lease and need not wait it out.
	machine, _ := os.Hostname()
	identity := machine + "_" + net.JoinHostPort(b.config.KubeletAPI.Address, strconv.Itoa(b.config.KubeletAPI.Port))
	leases := inUseLeases{b.host.Unthrottled.CoordinationV1().Leases(b.config.Host.LeaseNamespace), b}
	e := &elector{bridge: b, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: b.config.Host.LeaseNamespace, Name: marks.LeaderLease(b.config.NodeName)},
		Client:    leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	e.renewed.Store(&time.Time{})
	return e
}

func (e *elector) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.LeaseLock.Create)
}

func (e *elector) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.LeaseLock.Update)
}

// Get is bounded because a standby's reads have no other deadline.
func (e *elector) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	record, raw, err := e.LeaseLock.Get(ctx)
	if ctx.Err() != nil && e.bridge.term.Load() == nil {
		e.bridge.host.Reconnect()
	}
	if err == nil {
		e.bridge.standingBy.Store(e.heldByAnother(record))
		e.noticeRestore(record)
		if record.HolderIdentity != e.Identity() {
			// client-go would let a leader that was frozen act for another renewDeadline.
			e.bridge.endTerm(errSuperseded)
		}
	}
	return record, raw, err
}

type leaseWrite func(context.Context, resourcelock.LeaderElectionRecord) error

func (e *elector) write(ctx context.Context, record resourcelock.LeaderElectionRecord, do leaseWrite) error {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	began := time.Now()
	// Replicas share no clock but the host's.
	record.RenewTime = metav1.NewTime(e.bridge.host.Now())
	err := do(ctx, record)
	if err == nil && record.HolderIdentity == e.Identity() {
		e.renewed.Store(&began)
		e.written.Store(&record)
	}
	return err
}

// leaseEnd holds even for a process that was frozen, and has yet to learn that it no longer leads.
func (e *elector) leaseEnd() time.Time { return e.renewed.Load().Add(leaseDuration - leaseMargin) }

// contested reports whether another process leads right now.
func (e *elector) contested(ctx context.Context) (bool, error) {
	record, _, err := e.LeaseLock.Get(ctx)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return e.heldByAnother(record) && e.bridge.host.Now().Sub(record.RenewTime.Time) < leaseDuration, nil
}

func (e *elector) heldByAnother(record *resourcelock.LeaderElectionRecord) bool {
	return record.HolderIdentity != "" && record.HolderIdentity != e.Identity()
}

// run serves a term whenever this replica holds the lease, until ctx ends or a term fails for good.
func (e *elector) run(ctx context.Context) error {
	for {
		err := e.campaign(ctx)
		// A token that has just won the lease is no mistake in the set-up. It has expired, and will be replaced.
		fatal := isFatal(err) && !apierrors.IsUnauthorized(err)
		if fatal || ctx.Err() != nil {
			return err
		}
		e.bridge.log.WithError(err).Warn("no longer the leader; standing by")
		select {
		case <-ctx.Done():
		case <-time.After(retryPeriod):
		}
	}
}

func (e *elector) campaign(ctx context.Context) error {
	leading := make(chan context.Context, 1)
	election, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(held context.Context) { leading <- held }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	// The lease is renewed until the term has stopped, and only then handed on.
	holding, resign := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() { election.Run(holding); close(done) }()
	select {
	case <-ctx.Done():
	case held := <-leading:
		term, end := context.WithCancel(ctx)
		context.AfterFunc(held, end)
		for again := true; again; again = errors.Is(err, errRemoteChanged) {
			err = e.bridge.lead(term, guard.Lease{End: e.leaseEnd})
		}
		end()
	}
	resign()
	<-done
	e.giveUp(context.WithoutCancel(ctx))
	return err
}

// giveUp lets a standby take over at once. If it fails, the lease runs out instead.
func (e *elector) giveUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, retryPeriod)
	defer cancel()
	if record, _, err := e.LeaseLock.Get(ctx); err == nil && record.HolderIdentity == e.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		_ = e.LeaseLock.Update(ctx, *record)
	}
}
