package waitlist

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// ledger sums what the node's work takes, as that comes and goes, so that the cost of one workload does not grow with their number.
type ledger struct {
	accounts map[types.UID]*account
	// shadows holds what each shadow has added to its job's account.
	shadows map[types.UID]shadow
	// usage is by host namespace, with the sum of all under "".
	usage map[string]pool.Usage
}

type shadow struct {
	job    types.UID
	demand pool.Amounts
}

// account is one workload's.
type account struct {
	namespace string
	// demand is what it has been given, and present what its pods take on the remote. It counts for the larger.
	// So a job holds its room before its pods exist, and one that scales itself up takes more.
	demand, present pool.Amounts
	// hasShadows says that present is the sum of a job's shadows.
	hasShadows bool
	// grant is set if this term has given it its turn.
	grant *Answer
}

func newLedger() *ledger {
	return &ledger{accounts: map[types.UID]*account{}, shadows: map[types.UID]shadow{}, usage: map[string]pool.Usage{}}
}

func (a *account) taken() pool.Amounts {
	taken := pool.Amounts{}
	maps.Copy(taken, a.demand)
	for name, amount := range a.present {
		taken[name] = max(taken[name], amount)
	}
	return taken
}

// change applies an edit to an account, and reports whether the sums have changed. An edit replaces maps, and changes none.
func (l *ledger) change(uid types.UID, namespace string, edit func(*account)) bool {
	a := l.accounts[uid]
	if a == nil {
		a = &account{namespace: namespace}
	}
	before := *a
	edit(a)
	if l.accounts[uid] = a; len(a.demand)+len(a.present) == 0 && a.grant == nil {
		delete(l.accounts, uid)
	}
	if maps.Equal(before.demand, a.demand) && maps.Equal(before.present, a.present) {
		return false
	}
	l.add(&before, -1)
	l.add(a, 1)
	return true
}

func (l *ledger) add(a *account, factor int64) {
	taken := a.taken()
	for _, scope := range []string{"", a.namespace} {
		usage, found := l.usage[scope]
		if !found {
			usage = pool.Usage{Taken: pool.Amounts{}, Present: pool.Amounts{}}
		}
		usage.Taken.Add(taken, factor)
		usage.Present.Add(a.present, factor)
		if l.usage[scope] = usage; len(usage.Taken) == 0 {
			delete(l.usage, scope)
		}
	}
}

func (l *ledger) grant(uid types.UID, namespace string, demand pool.Amounts, answer Answer) {
	l.change(uid, namespace, func(a *account) { a.demand, a.grant = demand, &answer })
}

func (l *ledger) grantOf(uid types.UID) (Answer, bool) {
	if a := l.accounts[uid]; a != nil && a.grant != nil {
		return *a.grant, true
	}
	return Answer{}, false
}

// hold takes isPresent for a pod that has its copy.
func (l *ledger) hold(uid types.UID, namespace string, demand pool.Amounts, isPresent bool) bool {
	return l.change(uid, namespace, func(a *account) {
		if a.demand = demand; isPresent {
			a.present = demand
		}
	})
}

// drop leaves a job its shadows, since its pods can outlive its end.
func (l *ledger) drop(uid types.UID) bool {
	a := l.accounts[uid]
	return a != nil && l.change(uid, a.namespace, func(a *account) {
		if a.demand, a.grant = nil, nil; !a.hasShadows {
			a.present = nil
		}
	})
}

// setShadow takes the zero shadow for one that has gone or ended.
func (l *ledger) setShadow(uid types.UID, namespace string, now shadow) bool {
	before := l.shadows[uid]
	if before.job == now.job && maps.Equal(before.demand, now.demand) {
		return false
	}
	count := func(s shadow, factor int64) {
		l.change(s.job, namespace, func(a *account) {
			present := pool.Amounts{}
			present.Add(a.present, 1)
			present.Add(s.demand, factor)
			a.present, a.hasShadows = present, true
		})
	}
	count(now, 1)
	count(before, -1)
	if l.shadows[uid] = now; now.job == "" {
		delete(l.shadows, uid)
	}
	return true
}

// shadowOf returns what the pod behind a shadow takes, and for which job.
func shadowOf(pod *corev1.Pod) shadow {
	job, original := metav1.GetControllerOfNoCopy(pod), placement.AsOnRemote(pod)
	if job == nil || original == nil {
		return shadow{}
	}
	return shadow{job.UID, pool.PodDemand(original)}
}
