//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/test/bench/room"
)

const (
	// mixRate, a second, is over twice what the GPUs can run. All at once, the cores would bound the first ten seconds.
	mixSize, mixRate = 500, 20
	// Work lasts for seconds and not for hours, so handBackAfter is shortened too.
	shortestRun, longestRun = time.Second, 2500 * time.Millisecond
	handBackAfter           = 2 * time.Second

	urgentClass, urgentPriority = "urgent", 100
	oldModel, newModel          = "a100", "h100"
)

// unequalMembers have 8, 16 and 32 GPUs. Their schedulers spread pods, so a sum with room for a large one often has no node for it.
var unequalMembers = []room.Member{
	machines("small", 2, 4, oldModel), machines("medium", 2, 8, oldModel), machines("large", 4, 8, newModel),
}

func machines(member string, count, gpus int, model string) room.Member {
	m := room.Member{Name: member}
	for i := range count {
		m.Nodes = append(m.Nodes, room.Node{Name: fmt.Sprint(member, "-", i), Model: model, GPUs: gpus})
	}
	return m
}

// merged is one member with the nodes of all.
func merged(members []room.Member) []room.Member {
	one := room.Member{Name: "one"}
	for _, m := range members {
		one.Nodes = append(one.Nodes, m.Nodes...)
	}
	return []room.Member{one}
}

// work is a pod, or with several replicas a RayJob.
type work struct {
	room.Workload
	runs time.Duration
	// selector is a further label that its nodes must have.
	selector string
}

func (w work) kind() kind {
	if w.Replicas > 1 {
		return rayJobs{}
	}
	return pods{}
}

func mixOf(seed uint64) (mix []work) {
	random := rand.New(rand.NewPCG(seed, 0))
	// Each entry is a twentieth of the mix, as replicas and the GPUs of each.
	shapes := [20][2]int{
		{1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 2}, {1, 2}, {1, 2}, {1, 2}, {1, 4}, {1, 4}, {1, 4}, {1, 8},
		{2, 1}, {4, 1}, {3, 2}, {4, 2},
	}
	models := [10]string{oldModel, newModel}
	for i := range mixSize {
		shape := shapes[i%len(shapes)]
		w := work{Workload: room.Workload{Name: fmt.Sprint("work-", i), Replicas: shape[0], GPUs: shape[1], Model: models[random.IntN(len(models))]}}
		w.runs = shortestRun + time.Duration(random.Int64N(int64(longestRun-shortestRun)))
		if random.IntN(10) == 0 {
			w.Priority = urgentPriority
		}
		mix = append(mix, w)
	}
	random.Shuffle(len(mix), func(i, j int) { mix[i], mix[j] = mix[j], mix[i] })
	return mix
}

// misfits come before the mix, and are no part of it. They ask for a label that no member knows of and no node has,
// so a member takes them, and its scheduler does not.
var misfits = []work{
	{Workload: room.Workload{Name: "misfit-0", Replicas: 1, GPUs: 4}, selector: "example.com/rack"},
	{Workload: room.Workload{Name: "misfit-1", Replicas: 1, GPUs: 4}, selector: "example.com/rack"},
}

// workLabel names the work that a pod on a remote is for.
const workLabel = "bench/work"

func (w work) template() corev1.PodTemplateSpec {
	spec, count := task(""), *resource.NewQuantity(int64(w.GPUs), resource.DecimalSI)
	spec.Containers[0].Resources.Limits[gpu] = count
	spec.NodeSelector = map[string]string{poolLabel: poolName}
	if w.Model != "" {
		spec.NodeSelector[modelLabel] = w.Model
	}
	if w.selector != "" {
		spec.NodeSelector[w.selector] = "true"
	}
	if w.Priority > 0 {
		spec.PriorityClassName = urgentClass
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{scriptLabel: runs, workLabel: w.Name}}, Spec: spec}
}

func (w work) build(namespace string) (object, error) {
	template := w.template()
	var built object = &corev1.Pod{Spec: template.Spec}
	if w.kind() == (rayJobs{}) {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
		if err != nil {
			return nil, err
		}
		workers := int64(w.Replicas - 1)
		built = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": map[string]any{
			"entrypoint": "python job.py", "submissionMode": "HTTPMode", "rayClusterSpec": map[string]any{
				"headGroupSpec": map[string]any{"template": fields},
				"workerGroupSpecs": []any{
					map[string]any{"groupName": "workers", "replicas": workers, "minReplicas": workers, "maxReplicas": workers, "template": fields},
				},
			},
		}}}
	}
	built.SetNamespace(namespace)
	built.SetName(w.Name)
	built.SetLabels(template.Labels)
	return built, nil
}
