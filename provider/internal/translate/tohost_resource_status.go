package translate

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// MaxResourceStatus bounds the status of a custom resource, in bytes of JSON.
const MaxResourceStatus = 512 << 10

// StatusOf returns an object's status, or nil. It shares memory with the object.
func StatusOf(object *unstructured.Unstructured) map[string]any {
	status, _ := object.Object["status"].(map[string]any)
	return status
}

// WithStatus returns the host object with another status, ready to be written.
func WithStatus(host *unstructured.Unstructured, status map[string]any) *unstructured.Unstructured {
	next := &unstructured.Unstructured{Object: maps.Clone(host.Object)}
	next.Object["status"] = status
	next = next.DeepCopy()
	next.SetManagedFields(nil)
	return next
}

// ResourceStatus returns the copy's status for the host, and the fields that were cut down to fit.
func (r Rules) ResourceStatus(d *kinds.Definition, host, copied *unstructured.Unstructured) (status map[string]any, cut []string) {
	status = maps.Clone(StatusOf(copied))
	r.inHostGenerations(status, host, copied)
	if jsonSize(status) <= MaxResourceStatus {
		return status, nil
	}
	return status, shrink(d, copied, status)
}

// shrink cuts down the largest fields until the status fits, but never so that it reads as another outcome.
func shrink(d *kinds.Definition, copied *unstructured.Unstructured, status map[string]any) (cut []string) {
	total := jsonSize(status)
	sizes := map[string]int{}
	for key, value := range status {
		sizes[key] = jsonSize(value)
	}
	keys := slices.Sorted(maps.Keys(status))
	slices.SortStableFunc(keys, func(a, b string) int { return sizes[b] - sizes[a] })
	outcome := d.Outcome(copied)
	view := &unstructured.Unstructured{Object: map[string]any{"spec": copied.Object["spec"], "status": status}}
	for _, key := range keys[:min(len(keys), maxItems)] {
		whole := status[key]
		status[key] = abridge(whole)
		if d.Outcome(view) != outcome {
			status[key] = whole
			continue
		}
		cut = append(cut, key)
		total -= sizes[key] - jsonSize(status[key])
		if total <= MaxResourceStatus {
			break
		}
	}
	return cut
}

// maxItems is what an abridged list or map keeps.
const maxItems = 64

// abridge clips text, and keeps the last items of a list, which are the newest.
func abridge(value any) any {
	switch value := value.(type) {
	case string:
		return fault.Clip(value, fault.MaxMessage)
	case []any:
		kept := slices.Clone(value[max(0, len(value)-maxItems):])
		for i := range kept {
			kept[i] = abridge(kept[i])
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value))[:min(len(value), maxItems)] {
			kept[key] = abridge(value[key])
		}
		return kept
	default:
		return value
	}
}

func jsonSize(value any) int {
	data, _ := json.Marshal(value) // It was decoded from JSON, so it encodes.
	return len(data)
}

// WithFault returns a custom resource whose status is base, with a fault written over it by one of its definition's templates.
func WithFault(host *unstructured.Unstructured, base, template map[string]any, f *fault.Fault, now time.Time) *unstructured.Unstructured {
	cause := kinds.Cause{Reason: string(f.Reason), Message: f.Message, Created: host.GetCreationTimestamp().Time, Now: now}
	return WithStatus(host, cause.Over(base, template))
}

// LostResource returns a custom resource as failed by the loss of its copy. It is nil if the config has it deleted instead.
func LostResource(
	c *config.Config, d *kinds.Definition, host *unstructured.Unstructured, message string, now time.Time,
) *unstructured.Unstructured {
	if DeletedWhenLost(c, host) {
		return nil
	}
	return WithFault(host, StatusOf(host), d.Statuses.Failed, &fault.Fault{Reason: fault.Lost, Message: message}, now)
}
