package translate

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// ResourceStatus returns the copy's status for the host. If it is too large, its largest fields
// are left out and named, so that the outcome still arrives.
func ResourceStatus(host, copied *unstructured.Unstructured) (status map[string]any, leftOut []string) {
	status = maps.Clone(StatusOf(copied))
	const observed = "observedGeneration"
	if generation, ok := status[observed].(int64); ok {
		if generation >= copied.GetGeneration() && ResourceIsCurrent(host, copied) {
			status[observed] = host.GetGeneration()
		} else if status[observed] = StatusOf(host)[observed]; status[observed] == nil {
			delete(status, observed)
		}
	}
	sizes, total := map[string]int{}, 0
	for key, value := range status {
		data, _ := json.Marshal(value) //nolint:errchkjson // it was decoded from JSON
		sizes[key] = len(key) + len(data)
		total += sizes[key]
	}
	keys := slices.Sorted(maps.Keys(sizes))
	slices.SortStableFunc(keys, func(a, b string) int { return sizes[b] - sizes[a] })
	for _, key := range keys {
		if total <= MaxResourceStatus {
			break
		}
		total -= sizes[key]
		delete(status, key)
		leftOut = append(leftOut, key)
	}
	return status, leftOut
}
