package workload

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// HostQuota is what the lifecycle needs of the host's ResourceQuotas.
type HostQuota interface {
	// Charge has them count a job's pods as its spec is now, or says why the job must wait. A suspended job costs nothing.
	// The reason is fault.CacheBehind while that is being settled.
	Charge(ctx context.Context, d *kinds.Definition, job *unstructured.Unstructured) error
	// MakeRoom is told of a pod that a quota has refused for a job, whose own charge may be what fills that quota.
	MakeRoom(job metav1.Object, pod string) (soon bool)
	// OnChange adds a function that hears of each job of a kind for which Charge may have a new answer.
	OnChange(kind string, f func(types.NamespacedName))
}
