package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// NameAccount gives a new shadow the listed account as which its pod talks to the host's API, since a token binds only to a pod
// of its account. The remote only tells which of the job's templates the pod is from: it cannot name an account that the host's job does not.
// A job that has ended gains no more such pods, unless it lingers.
func (r Rules) NameAccount(shadow, remote *corev1.Pod, d *kinds.Definition, job *unstructured.Unstructured) {
	account := remote.Annotations[marks.HostAccountAnnotation]
	isOver := d.Outcome(job) != kinds.Unfinished && !marks.RecordOf(job).Lingers
	if account == "" || isOver || !slices.Contains(r.hostAPIAccounts(d, job), account) {
		return
	}
	shadow.Spec.ServiceAccountName = account
	// Admission gives every other shadow the account default, which may be listed too.
	shadow.Annotations[marks.HostAccountAnnotation] = account
}
