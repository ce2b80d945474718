package workload

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/fault"
)

const (
	accountsRemembered = 256
	// accountMaxAge lets a job that waits notice a change to its account at its next attempt.
	accountMaxAge = time.Second
)

// accountReads lets the jobs of a burst share the reads of their service account.
type accountReads struct {
	host typedcorev1.ServiceAccountsGetter
	last *lru.Cache
}

type accountRead struct {
	began   time.Time
	account corev1.ServiceAccount
}

// freshness is what a translation asks of the accounts that it is given.
type freshness struct {
	// seen is when the job was first seen. It is zero for one that has been forwarded.
	seen time.Time
	// guesses is set if the last read will do for now, however old. The account is then read again in the background.
	guesses guesses
}

// guesses holds, for each account, a function that waits for the new read and reports whether that shows the same.
type guesses map[types.NamespacedName]func() bool

func (g guesses) wereRight() bool {
	for _, wasRight := range g {
		if !wasRight() {
			return false
		}
	}
	return true
}

func (r accountRead) isFreshFor(seen time.Time) bool {
	return !seen.IsZero() && r.began.After(seen) && time.Since(r.began) < accountMaxAge
}

func newAccountReads(host typedcorev1.ServiceAccountsGetter) accountReads {
	return accountReads{host, lru.New(accountsRemembered)}
}

// get vouches only for a read that began after the job was seen, and so shows every change that was made before the job.
func (a accountReads) get(ctx context.Context, key types.NamespacedName, wanted freshness) (corev1.ServiceAccount, error) {
	cached, _ := a.last.Get(key)
	last, wasRead := cached.(accountRead)
	switch {
	case wasRead && last.isFreshFor(wanted.seen):
	case wasRead && wanted.guesses != nil:
		wasRight := sync.OnceValue(func() bool {
			now, err := a.read(ctx, key)
			return err == nil && now.ResourceVersion == last.account.ResourceVersion
		})
		wanted.guesses[key] = wasRight
		go wasRight()
	default:
		return a.read(ctx, key)
	}
	return last.account, nil
}

func (a accountReads) read(ctx context.Context, key types.NamespacedName) (corev1.ServiceAccount, error) {
	read := accountRead{began: time.Now()}
	found, err := a.host.ServiceAccounts(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err == nil {
		read.account = *found
	} else if !apierrors.IsNotFound(err) {
		// The next translation makes no guess, and so meets the error itself.
		a.last.Remove(key)
		return corev1.ServiceAccount{}, err
	}
	a.last.Add(key, read)
	return read.account, nil
}

// confirmGuesses comes before anything is sent or reported that a translation has led to.
func (r *reconcile[T]) confirmGuesses() result {
	if !r.guesses.wereRight() {
		return r.waitUpTo(soon, fault.CacheBehind)
	}
	return done
}
