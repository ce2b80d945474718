package translate

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const observedGeneration = "observedGeneration"

// generations are those of a host object and its copy, which count apart: the remote's autoscaler moves only the copy's.
type generations struct {
	host, copied int64
	// isSent reports whether the copy has every change of the host object.
	isSent func() bool
}

// inHostGenerations puts the observedGeneration of a copy's status, and of its conditions, in the host's terms.
// kubectl wait and GitOps tools compare those with the host object's generation. It changes only the top level of status.
func (r Rules) inHostGenerations(status map[string]any, host, copied *unstructured.Unstructured) {
	g := generations{host.GetGeneration(), copied.GetGeneration(), sync.OnceValue(func() bool { return r.ResourceIsCurrent(host, copied) })}
	shown := StatusOf(host)
	g.translate(status, shown)
	conditions, isList := status["conditions"].([]any)
	if !isList {
		return
	}
	conditions = slices.Clone(conditions)
	for i, item := range conditions {
		if condition, isMap := item.(map[string]any); isMap {
			condition = maps.Clone(condition)
			g.translate(condition, conditionLike(condition, shown))
			conditions[i] = condition
		}
	}
	status["conditions"] = conditions
}

// translate sets the field in a status or a condition. shown is the same part of what the host has now.
func (g generations) translate(part, shown map[string]any) {
	observed, isSet := part[observedGeneration].(int64)
	if !isSet {
		return
	}
	previous, wasSet := shown[observedGeneration].(int64)
	// Every generation of the copy of an object that nobody has edited has all of it.
	isObserved := observed >= g.copied || g.host == 1 && observed > 0
	switch {
	case isObserved && g.isSent():
		part[observedGeneration] = g.host
	case wasSet && previous <= g.host:
		part[observedGeneration] = previous
	default:
		// Without the field, the status would pass for current.
		part[observedGeneration] = max(g.host-1, 0)
	}
}

// conditionLike returns the condition of the same type in a status, or nil.
func conditionLike(condition, status map[string]any) map[string]any {
	wanted, _ := condition["type"].(string)
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		if other, _ := item.(map[string]any); other["type"] == wanted {
			return other
		}
	}
	return nil
}
