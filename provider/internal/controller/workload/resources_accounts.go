package workload

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"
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

// isFreshFor is false for a job that has been forwarded, whose time of first sight is forgotten.
func (r accountRead) isFreshFor(seen time.Time) bool {
	return !seen.IsZero() && r.began.After(seen) && time.Since(r.began) < accountMaxAge
}

func newAccountReads(host typedcorev1.ServiceAccountsGetter) accountReads {
	return accountReads{host, lru.New(accountsRemembered)}
}

// get reuses only a read that began after the job was seen, and so shows every change that was made before the job.
func (a accountReads) get(ctx context.Context, account types.NamespacedName, seen time.Time) (corev1.ServiceAccount, error) {
	cached, _ := a.last.Get(account)
	if read, ok := cached.(accountRead); ok && read.isFreshFor(seen) {
		return read.account, nil
	}
	read := accountRead{began: time.Now()}
	found, err := a.host.ServiceAccounts(account.Namespace).Get(ctx, account.Name, metav1.GetOptions{})
	if err == nil {
		read.account = *found
	} else if !apierrors.IsNotFound(err) {
		return corev1.ServiceAccount{}, err
	}
	a.last.Add(account, read)
	return read.account, nil
}
