package workload

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// kind is what differs between pods and custom resources, as one small interface for each group of steps.
type kind[T cluster.Object] struct {
	// name is the kind's own, such as RayJob.
	name        string
	hasOperator bool

	reader   reader[T]
	intake   intake[T]
	follower follower[T]
	reporter reporter[T]
	// gate and evictable are nil for custom resources.
	gate      gate[T]
	evictable evictable[T]
}

func (k kind[T]) traits() traits { return traits{hasGate: k.gate != nil, hasOperator: k.hasOperator} }

// reader is pure. The decisions see objects only through it.
type reader[T cluster.Object] interface {
	ReadHost(host T) hostFacts
	ReadCopy(copied T) copyFacts
	// CopyNames returns the names that a copy could have.
	CopyNames(marks.Source) []string
}

// intake serves the steps before there is a copy.
type intake[T cluster.Object] interface {
	// Accept judges a host object that has no record. ours says that this node answers for it, even if with a refusal.
	Accept(r *reconcile[T]) (ours bool, accepted result)
	Translate(r *reconcile[T]) (translate.Copy[T], error)
}

// gate serves a kind whose copies can exist without running.
type gate[T cluster.Object] interface {
	// CreateGated sets r.copy, from r.translated or from an earlier attempt.
	CreateGated(r *reconcile[T]) result
	Ungate(r *reconcile[T]) result
}

// evictable serves a kind that the host evicts from an unreachable node.
type evictable[T cluster.Object] interface {
	// OutageTolerations returns the tolerations to write along with the record, or nil, and how long they last.
	OutageTolerations(host T) (tolerations []corev1.Toleration, seconds int64)
}

// follower serves the steps while a copy runs.
type follower[T cluster.Object] interface {
	// Mirror writes the copy's status on the host.
	Mirror(r *reconcile[T]) result
	// Send carries the host's changes to the copy.
	Send(r *reconcile[T]) result
}

// reporter puts farnode's own words into a status. All but Lose are pure.
type reporter[T cluster.Object] interface {
	SameStatus(a, b T) bool
	Waiting(host T, f *fault.Fault) T
	Failed(host T, f *fault.Fault) T
	Lose(r *reconcile[T], message string) result
}
