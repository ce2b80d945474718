package translate

import (
	"iter"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// State is how far a workload has come.
type State string

// The states.
const (
	StateWaiting   State = "waiting"
	StateRunning   State = "running"
	StateSucceeded State = "succeeded"
	StateFailed    State = "failed"
)

// StateOf returns the state of a workload that has, or has not, started on the remote.
func StateOf(outcome kinds.Outcome, started bool) State {
	switch {
	case outcome == kinds.Succeeded:
		return StateSucceeded
	case outcome == kinds.Failed:
		return StateFailed
	case started:
		return StateRunning
	default:
		return StateWaiting
	}
}

// RanOn returns the node whose remote a custom resource's status came from, if any.
func RanOn(host *unstructured.Unstructured) string {
	for writer := range statusWriters(host) {
		if node, mirrored := strings.CutPrefix(writer, marks.MirrorManager("")); mirrored && len(StatusOf(host)) > 0 {
			return node
		}
	}
	return ""
}

// HasStarted reports whether the remote's operator has taken up a custom resource, as far as anything can show that.
func HasStarted(d *kinds.Definition, host *unstructured.Unstructured) bool {
	return RanOn(host) != "" || d.Scheduled && marks.RecordOf(host).HasCopy()
}

// OperatorOf returns who, other than farnode, has written a host object's status.
func OperatorOf(host *unstructured.Unstructured) string {
	for writer := range statusWriters(host) {
		isFarnode := writer == marks.Manager || strings.HasPrefix(writer, marks.MirrorManager(""))
		if !isFarnode && len(StatusOf(host)) > 0 {
			return writer
		}
	}
	return ""
}

// HasHostPods reports whether farnode has found pods of the host's operator for an object, which its status did not show.
func HasHostPods(host *unstructured.Unstructured) bool {
	uid, marked := host.GetAnnotations()[marks.StartedOnHostAnnotation]
	return marked && uid == string(host.GetUID())
}

// StaysWithOperator reports whether the host's operator may have started an object that no node has claimed.
func StaysWithOperator(d *kinds.Definition, host *unstructured.Unstructured) bool {
	isTaken := OperatorOf(host) != "" && !d.NeverStarted(host)
	return isTaken || HasHostPods(host) || d.IsQueuedInParts(host)
}

// KeepStatusWriters trims an object's managed fields to who wrote its status, and when, or claimed it, which tells who has taken it.
// Where Kueue has written the spec, it also keeps who else has, for kinds.Definition.NeverStarted.
// It is a cache transform, so it changes its argument, and its result says to keep the object.
func KeepStatusWriters(o *unstructured.Unstructured) bool {
	var kept []any
	for _, entry := range managedFields(o) {
		if fields, _ := entry.(map[string]any); fields["subresource"] == "status" {
			kept = append(kept, map[string]any{"manager": fields["manager"], "subresource": "status", "time": fields["time"]})
		}
	}
	if editors := specWriters(o); slices.Contains(editors, marks.KueueManager) {
		for _, editor := range editors {
			kept = append(kept, map[string]any{"manager": editor, "fieldsV1": map[string]any{managedSpec: map[string]any{}}})
		}
	}
	for manager := range marks.Managers(o) {
		// marks.ClaimPatch must be able to tell whether there are any.
		if kept == nil || strings.HasPrefix(manager, marks.ClaimManagerPrefix) {
			kept = append(kept, map[string]any{"manager": manager})
		}
	}
	o.SetManagedFields(nil)
	if kept != nil {
		o.Object["metadata"].(map[string]any)["managedFields"] = kept
	}
	return true
}

// StatusWrittenAt returns when an object's status last changed, by its API server's clock. It is zero if that is not known.
func StatusWrittenAt(o metav1.Object) time.Time { return lastStatusWrite(o, "") }

// EditedByKueue reports whether Kueue has suspended or resumed a job.
func EditedByKueue(host *unstructured.Unstructured) bool {
	return slices.Contains(specWriters(host), marks.KueueManager)
}

// managedSpec stands for the spec among the fields that a manager owns.
const managedSpec = "f:spec"

func specWriters(o *unstructured.Unstructured) (managers []string) {
	for _, entry := range managedFields(o) {
		fields, _ := entry.(map[string]any)
		if owned, _ := fields["fieldsV1"].(map[string]any); owned[managedSpec] != nil {
			manager, _ := fields["manager"].(string)
			managers = append(managers, manager)
		}
	}
	return managers
}

// managedFields spares the conversion in GetManagedFields, which costs more than decoding the whole object.
func managedFields(o *unstructured.Unstructured) []any {
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "managedFields")
	entries, _ := found.([]any)
	return entries
}

func statusWriters(o *unstructured.Unstructured) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, entry := range managedFields(o) {
			fields, _ := entry.(map[string]any)
			if manager, _ := fields["manager"].(string); fields["subresource"] == "status" && !yield(manager) {
				return
			}
		}
	}
}

// DeletedWhenLost reports whether a custom resource whose copy is lost is deleted, and not failed.
func DeletedWhenLost(c *config.Config, host *unstructured.Unstructured) bool {
	if c.OnLost == "" {
		return madeByFlyte(host)
	}
	return c.OnLost == config.OnLostDelete
}

// madeByFlyte reports whether Flyte made an object. Only its deletion makes Flyte retry at no cost to the user.
func madeByFlyte(host *unstructured.Unstructured) bool {
	return host.GetLabels()["flyte.org/managed"] == "true" || slices.ContainsFunc(host.GetOwnerReferences(), isFlyteOwner)
}

func isFlyteOwner(ref metav1.OwnerReference) bool {
	return hasAnyPrefix(ref.APIVersion, []string{"flyte.lyft.com/", "flyte.org/"}) || strings.EqualFold(ref.Kind, "FlyteWorkflow")
}
