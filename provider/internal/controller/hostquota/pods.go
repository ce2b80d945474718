package hostquota

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// charge is what one quota pod stands for. It is stored on the pod, since the host's admission may add to what that asks for.
type charge struct {
	group
	Amounts pool.Amounts `json:"amounts,omitempty"`
	// Generation is the job's. It tells a member that its cache of the job is behind.
	Generation int64 `json:"generation"`
}

// held is a quota pod that exists.
type held struct {
	charge
	pod *corev1.Pod
	// isVoid says that the pod does not count for its charge, or soon will not.
	isVoid bool
}

// podName is the same on every member, so that two cannot both charge a job.
func podName(job types.UID, suffix string) string {
	return "farnode-quota-" + string(job) + "-" + suffix
}

// podFor returns the quota pod for a charge.
func (r rules) podFor(j *job, c charge, name, node string) *corev1.Pod {
	c.Generation = j.object.GetGeneration()
	text, err := json.Marshal(c)
	utilruntime.Must(err)
	var containers []corev1.Container
	for i, part := range split(c.Amounts, partsUnder(r.ranges.containerMost, c.Amounts)) {
		containers = append(containers, corev1.Container{Name: fmt.Sprint("quota-", i), Image: j.image(), Resources: r.ranges.container(part)})
	}
	pod := translate.QuotaPod(j.object, name, node, containers)
	pod.Annotations[marks.ChargeAnnotation] = string(text)
	pod.Spec.PriorityClassName = c.PriorityClass
	if c.Terminating {
		pod.Spec.ActiveDeadlineSeconds = new(int64(math.MaxInt32))
	}
	if c.CrossNamespace {
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, NamespaceSelector: &metav1.LabelSelector{}}
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term},
		}}
	}
	return pod
}

// heldOf reads a quota pod. Its annotation is believed only as far as its spec bears it out, since a user may have written it.
// isOwnWork lifts that for a pod which this process has made: if the host's admission lowered that one, it would lower the next.
func heldOf(pod *corev1.Pod, isOwnWork bool) held {
	h := held{pod: pod}
	err := json.Unmarshal([]byte(pod.Annotations[marks.ChargeAnnotation]), &h.charge)
	actual := pool.ScopeOf(&pod.Spec)
	// A pod that only adds to an earlier charge may ask for no CPU or memory.
	actual.BestEffort = h.BestEffort
	isBorneOut := actual == h.scope && h.Amounts.Within(pool.PodDemand(pod))
	isLeaving := pod.DeletionTimestamp != nil || kinds.PodOutcome(pod) != kinds.Unfinished
	isTrue := isBorneOut || isOwnWork
	isMalformed := err != nil || len(h.Amounts) == 0 || slices.Min(slices.Collect(maps.Values(h.Amounts))) <= 0
	h.isVoid = isMalformed || isLeaving || !isTrue
	return h
}

// ownerOf returns the UID of the job that a quota pod or a shadow belongs to, or "".
func ownerOf(pod *corev1.Pod) types.UID {
	if len(pod.OwnerReferences) == 0 {
		return ""
	}
	return pod.OwnerReferences[0].UID
}
