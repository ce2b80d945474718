package workload

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

type countedAccounts struct {
	typedcorev1.ServiceAccountInterface
	reads int
}

func (c *countedAccounts) ServiceAccounts(string) typedcorev1.ServiceAccountInterface { return c }

func (c *countedAccounts) Get(context.Context, string, metav1.GetOptions) (*corev1.ServiceAccount, error) {
	c.reads++
	return &corev1.ServiceAccount{ImagePullSecrets: []corev1.LocalObjectReference{{Name: "pull"}}}, nil
}

func TestOnlyJobsThatWereSeenBeforeAReadShareIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := &countedAccounts{}
		accounts, early := newAccountReads(host), time.Now()
		ask := func(what, namespace string, seen time.Time, wantReads int) {
			time.Sleep(time.Millisecond)
			account, err := accounts.get(t.Context(), types.NamespacedName{Namespace: namespace, Name: "default"}, freshness{seen: seen})
			if err != nil || len(account.ImagePullSecrets) != 1 || host.reads != wantReads {
				t.Errorf("%s: got %v and %v after %d reads, want %d", what, account.ImagePullSecrets, err, host.reads, wantReads)
			}
		}
		ask("the first", "a", early, 1)
		ask("one of the same burst", "a", early, 1)
		ask("another namespace", "b", early, 2)
		ask("one that came after the read", "a", time.Now(), 3)
		ask("one that runs already", "a", time.Time{}, 4)
		time.Sleep(accountMaxAge)
		ask("a later attempt", "a", early, 5)
	})
}
