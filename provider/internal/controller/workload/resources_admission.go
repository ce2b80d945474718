package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// admitter asks the host about the pods of one custom resource. It gives the same question the
// same answer, so that a webhook's random names never look like a change by the user.
type admitter struct {
	pods     typedcorev1.PodsGetter
	ctx      context.Context // An admitter lasts for one reconcile.
	host     object
	dryRuns  []dryRun
	accounts map[string]corev1.ServiceAccount
	reads    accountReads
	wanted   freshness
	quota    HostQuota
}

type dryRun struct{ asked, answer *corev1.Pod }

func (k resourceKind) admitter(ctx context.Context, host object, wanted freshness) *admitter {
	return &admitter{
		pods: k.hostPods, ctx: ctx, host: host, accounts: map[string]corev1.ServiceAccount{}, reads: k.accounts, wanted: wanted, quota: k.quota,
	}
}

func (a *admitter) DryRun(pod *corev1.Pod) (*corev1.Pod, error) {
	for _, t := range a.dryRuns {
		if equality.Semantic.DeepEqual(t.asked, pod) {
			return t.answer, nil
		}
	}
	// A fixed name keeps the message of a refusal the same from one try to the next.
	named := pod.DeepCopy()
	named.Name = "farnode-dry-run-" + string(a.host.GetUID())
	answer, err := a.pods.Pods(pod.Namespace).Create(a.ctx, named, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if fault.ExceedsQuota(err) {
		a.quota.MakeRoom(a.host, named.Name)
	}
	if err != nil {
		return nil, fault.Wait(fault.HostAdmission, "a dry run of its pods on the host, which adds their secrets, failed: %v", err)
	}
	a.dryRuns = append(a.dryRuns, dryRun{pod, answer})
	return answer, nil
}

func (a *admitter) Account(name string) (corev1.ServiceAccount, error) {
	if account, asked := a.accounts[name]; asked {
		return account, nil
	}
	key := types.NamespacedName{Namespace: a.host.GetNamespace(), Name: name}
	account, err := a.reads.get(a.ctx, key, a.wanted)
	if err != nil {
		return account, fault.Wait(fault.HostError, "farnode cannot read service account %q on the host, for its image pull secrets: %v", name, err)
	}
	a.accounts[name] = account
	return account, nil
}
