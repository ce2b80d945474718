package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// kind is what differs between pods and custom resources, as one small interface for each group of steps.
// The steps make the requests. A method here that takes no context is pure.
type kind[T cluster.Object] struct {
	// name is the kind's own, such as RayJob.
	name string
	// definition, which only a custom resource has, says that an operator runs the kind.
	definition *kinds.Definition
	turnedOff  bool

	reader   reader[T]
	intake   intake[T]
	placer   placer[T]
	mirror   mirror[T]
	sender   sender[T]
	reporter reporter[T]
	witness  witness[T]
	// gate, evictable and placeholder are nil for custom resources.
	gate        gate[T]
	evictable   evictable[T]
	placeholder placeholder[T]
}

func (k kind[T]) traits() traits {
	return traits{hasGate: k.gate != nil, hasOperator: k.definition != nil, turnedOff: k.turnedOff}
}

// reader serves the decisions, which see objects only through it.
type reader[T cluster.Object] interface {
	ReadHost(host T) hostFacts
	ReadCopy(copied T) copyFacts
	// IsOperators reports whether an object only has a copy's marks because an operator handed them down.
	IsOperators(T) bool
	// CopyNames returns the names that a copy could have.
	CopyNames(marks.Source) []string
}

// intake serves the steps before there is a copy.
type intake[T cluster.Object] interface {
	// Judge says whether to take a host object that has no record. ours says that this node answers for it, even if with a refusal.
	Judge(ctx context.Context, policy *placement.Policy, host T) (ours bool, judged result)
	// Translate returns the copy, and the names in it that may be those of host Services.
	Translate(ctx context.Context, rules translate.Rules, host T, accounts freshness) (translate.Copy[T], []translate.Address, error)
}

// placer serves the steps about room and pools.
type placer[T cluster.Object] interface {
	Describe(host T) pool.Workload
	Tolerations(host T) []corev1.Toleration
	// Selectors returns the specs by which a copy selects the remote's nodes.
	Selectors(copied T) []*corev1.PodSpec
	// IsPooled reports whether the members of a pool agree on who takes a host object.
	IsPooled(p pool.Pool, host T) bool
	// IsSelected is for marks.Record.Selected, and Disowns says that a claimed object now asks to run somewhere else.
	IsSelected(host T) bool
	Disowns(ctx context.Context, policy *placement.Policy, host T, record marks.Record) (bool, error)
}

// gate serves a kind whose copies can exist without running.
type gate[T cluster.Object] interface {
	// UnderEachName returns the gated copy under each name that it may have, best first.
	UnderEachName(wanted T, source marks.Source) []T
	// Filled returns the copy with the vacancies filled that the remote's admission leaves open.
	Filled(wanted, admitted T, vacancies translate.Vacancies) T
	// DroppedFields names what the remote did not keep of a copy.
	DroppedFields(wanted, created T) (translate.Dropped, error)
	UngatePatch(copied T) (translate.PodPatch, error)
}

// evictable serves a kind that the host evicts from an unreachable node.
type evictable[T cluster.Object] interface {
	// OutageTolerations returns the tolerations to write along with the record, or nil, and how long they last.
	OutageTolerations(host T) (tolerations []corev1.Toleration, seconds int64)
}

// placeholder serves a kind of which the host puts objects on every node.
type placeholder[T cluster.Object] interface {
	// AsPlaceholder returns the host object with a status which says that nothing runs.
	AsPlaceholder(ctx context.Context, host T) (T, error)
}

// mirror serves the step that writes a copy's status on the host.
type mirror[T cluster.Object] interface {
	// ToJSON and WithStatus convert to and from what plugins see.
	ToJSON(T) (map[string]any, error)
	WithStatus(copied T, status map[string]any) (T, error)
	// Mirrored returns the host object with the copy's status, and says what it had to leave out.
	Mirrored(host, copied T) (next T, omitted string)
	// OutcomeOnly returns the least of next that must arrive if the host rejects the whole, or nil.
	OutcomeOnly(host, next T) T
}

// sender serves the step that carries the host's changes to a running copy.
type sender[T cluster.Object] interface {
	Send(ctx context.Context, rules translate.Rules, to copyWriter[T]) result
	// AssumedSent returns the safest marks.SentAnnotation for a copy that has lost its own.
	AssumedSent(rules translate.Rules, host, copied T) (string, error)
}

// copyWriter is all that a sender may do.
type copyWriter[T cluster.Object] interface {
	// Current returns the host object and the copy, with the writes so far.
	Current() (host, copied T)
	// Try sends a change unless its answer is known, and Report tells the user of one that is held.
	Try(change string, send func() result) result
	Report(part translate.Part, answer result) result
	// ByEdit groups a job's unsent changes by the edit that made them, oldest first.
	ByEdit([]merge.Change) [][]merge.Change
	AddReferences([]translate.Need) result
	// TryFields refuses a change of which the remote would drop a field.
	TryFields([]translate.FieldTrial) result
	Patch(...translate.PodPatch) result
	Update(edited T) result
	// Note tells the user what translation has changed.
	Note(notes []string)
	WarnOfUncertainChange(message string)
}

// reporter serves the steps that put farnode's own words into a status.
type reporter[T cluster.Object] interface {
	SameStatus(a, b T) bool
	Waiting(host T, f *fault.Fault) T
	Failed(host T, f *fault.Fault) T
	// Stopping is for while a copy that somebody else has deleted runs on.
	Stopping(host, copied T, message string) T
	// Lost returns nil if the host object is to be deleted instead. copied is nil if the copy has gone.
	Lost(c *config.Config, host, copied T, message string) T
}

// witness serves the step that settles whether a copy ended before it was deleted.
type witness[T cluster.Object] interface {
	WasInterrupted(ctx context.Context, remote *cluster.Remote, copied T) (bool, error)
}
