package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// stagesOf cuts a job's groups wherever all that follow start only when all before have ended.
func stagesOf(groups []kinds.PodGroup) (stages [][]kinds.PodGroup) {
	// ended[i] is how many groups at the head of the list have certainly ended when group i starts.
	ended := make([]int, len(groups))
	index := map[string]int{}
	for i, group := range groups {
		awaited := map[int]bool{}
		for _, name := range group.After {
			at, isEarlier := index[name]
			if !isEarlier {
				continue
			}
			awaited[at] = true
			// A group of no pods may count as ended while it still waits for others.
			if groups[at].Count > 0 {
				ended[i] = max(ended[i], ended[at])
			}
		}
		for awaited[ended[i]] {
			ended[i]++
		}
		index[group.Name] = i
	}
	end, least := len(groups), len(groups)
	for i := len(groups) - 1; i >= 0; i-- {
		if least = min(least, ended[i]); least == i {
			stages, end = append(stages, groups[i:end]), i
		}
	}
	slices.Reverse(stages)
	return stages
}

// largestStages leaves out each stage that fits into the room of another.
func largestStages(stages [][]kinds.PodGroup) [][]kinds.PodGroup {
	if len(stages) < 2 {
		return stages
	}
	var kept []stageSize
	for _, stage := range stages {
		size := sizeOf(stage)
		if !slices.ContainsFunc(kept, size.fitsIn) {
			kept = append(slices.DeleteFunc(kept, func(other stageSize) bool { return other.fitsIn(size) }), size)
		}
	}
	var largest [][]kinds.PodGroup
	for _, size := range kept {
		largest = append(largest, size.stage)
	}
	return largest
}

// stageSize is what a stage takes. Its amounts only serve to compare, and as floats they cannot overflow.
type stageSize struct {
	stage   []kinds.PodGroup
	amounts map[corev1.ResourceName]float64
}

func sizeOf(stage []kinds.PodGroup) stageSize {
	amounts := map[corev1.ResourceName]float64{}
	for _, group := range stage {
		pod, count := &corev1.Pod{Spec: group.Spec}, float64(group.Count)
		amounts[corev1.ResourcePods] += count
		for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
			amounts[name] += count * quantity.AsApproximateFloat64()
		}
		for name, quantity := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
			amounts["limits."+name] += count * quantity.AsApproximateFloat64()
		}
	}
	return stageSize{stage, amounts}
}

func (s stageSize) fitsIn(other stageSize) bool {
	for name, amount := range s.amounts {
		if amount > other.amounts[name] {
			return false
		}
	}
	return true
}
