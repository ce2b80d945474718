package hostquota

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

const highOnly = "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}, "

// sketch gives each container's requests, and then the limit of its CPU and what sets the pod's scope.
func sketch(pod *corev1.Pod) string {
	var parts []string
	for _, c := range pod.Spec.Containers {
		demand := pool.PodDemand(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{c}}})
		delete(demand, corev1.ResourcePods)
		parts = append(parts, fmt.Sprintf("(%s <%s)", demand, c.Resources.Limits.Cpu()))
	}
	if pod.Spec.ActiveDeadlineSeconds != nil {
		parts = append(parts, "terminating")
	}
	if pool.ScopeOf(&pod.Spec).CrossNamespace {
		parts = append(parts, "crossing")
	}
	return strings.Join(parts, "") + pod.Spec.PriorityClassName
}

func TestTheQuotaPodsOfAJob(t *testing.T) {
	const cpu, gpu = "requests: {cpu: 1}, limits: {cpu: 2}", "requests: {a.io/gpu: 1}, limits: {a.io/gpu: 1}"
	const crossing = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {namespaces: [a]}}]}}"
	two := func(resources, fields string) []translate.PodSet {
		return []translate.PodSet{podsOf(t, 2, resources, fields)}
	}
	for name, c := range map[string]struct {
		quota, limitRange string
		sets              []translate.PodSet
		shadows           int
		want              string
	}{
		"one for all its pods":          {quota: "hard: {cpu: 9}", sets: append(two(cpu, ""), two(cpu, "")...), want: "(cpu=4 <8)"},
		"an extended resource":          {quota: "hard: {requests.a.io/gpu: 9}", sets: two(gpu, ""), want: "(a.io/gpu=2 <0)"},
		"none for what no quota counts": {quota: "hard: {requests.a.io/gpu: 9, services: 1, requests.storage: 1}", sets: two(cpu, "")},
		"the defaults of a LimitRange": {
			quota: "hard: {limits.cpu: 9}", limitRange: "{type: Container, default: {cpu: 3}, defaultRequest: {cpu: 1}}",
			sets: two("", ""), want: "(cpu=2 <6)",
		},
		"a container's maximum": {
			quota: "hard: {cpu: 9}", limitRange: "{type: Container, max: {cpu: 3}}", sets: two(cpu, ""), want: "(cpu=1 <2)(cpu=1 <2)",
		},
		"a pod's maximum":                      {quota: "hard: {cpu: 9}", limitRange: "{type: Pod, max: {cpu: 3}}", sets: two(cpu, ""), want: "(cpu=1 <2) (cpu=1 <2)"},
		"a seat for each pod":                  {quota: "hard: {count/pods: 9}", sets: two(cpu, ""), want: "( <0) ( <0)"},
		"none for one with its shadow":         {quota: "hard: {pods: 9, cpu: 9}", sets: two(cpu, ""), shadows: 1, want: "(cpu=2 <4) ( <0)"},
		"a job that just fits gives up a seat": {quota: "hard: {pods: 2, cpu: 9}", sets: two(cpu, ""), want: "(cpu=2 <4) ( <0)"},
		"no seats where no shadow is allowed": {
			quota: "hard: {pods: 9}", limitRange: "{type: Container, min: {cpu: 1}}", sets: two(cpu, ""), want: "(cpu=1 <2) (cpu=1 <2)",
		},
		"only the pods of a quota's priority class": {
			quota: highOnly + "hard: {cpu: 9}", sets: append(two(cpu, "priorityClassName: high"), two(cpu, "")...), want: "(cpu=2 <4)high",
		},
		"their number, which their shadows do not count for": {
			quota: highOnly + "hard: {pods: 9}", sets: two(cpu, "priorityClassName: high"), shadows: 2, want: "(cpu=1 <2)high (cpu=1 <2)high",
		},
		"a class that only the remote has": {quota: "hard: {cpu: 9}", sets: two(cpu, "priorityClassName: theirs"), want: "(cpu=2 <4)"},
		"pods with a deadline": {
			quota: "scopes: [Terminating], hard: {cpu: 9}", sets: append(two(cpu, "activeDeadlineSeconds: 5"), two(cpu, "")...),
			want: "(cpu=2 <4)terminating",
		},
		"pods that look at other namespaces": {
			quota: "scopes: [CrossNamespacePodAffinity], hard: {cpu: 9}", sets: two(cpu, crossing), want: "(cpu=2 <4)crossing",
		},
		"a quota on BestEffort pods spares others": {quota: "scopes: [BestEffort], hard: {pods: 0}", sets: two(cpu, "")},
		"and binds those":                          {quota: "scopes: [BestEffort], hard: {pods: 9}", sets: two("", ""), want: "( <0) ( <0)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rulesOf(t, c.limitRange, c.quota)
			r.classes = []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}}}
			var got []string
			for _, each := range r.chargesOf(r.billOf(r.demandOf(c.sets), c.shadows)) {
				pod := r.podFor(newJob("a", c.sets, time.Time{}), each, "name", "node")
				if got = append(got, sketch(pod)); heldOf(pod, false).isVoid {
					t.Errorf("%s does not bear out %v", sketch(pod), each)
				}
			}
			if got := strings.Join(got, " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAContainerMustGiveWhatAQuotaCounts(t *testing.T) {
	for name, c := range map[string]struct{ quota, limitRange, resources, want string }{
		"a limit":            {"hard: {limits.memory: 1Gi}", "", "requests: {memory: 1Mi}", `counts limits.memory, which container "main" of workers`},
		"a request":          {"hard: {cpu: 1}", "", "", "counts cpu"},
		"a zero will do":     {"hard: {cpu: 1}", "", "requests: {cpu: 0}", ""},
		"so will a default":  {"hard: {limits.cpu: 1}", "{type: Container, default: {cpu: 1}}", "", ""},
		"not storage or GPU": {"hard: {limits.ephemeral-storage: 1, requests.a.io/gpu: 1}", "", "", ""},
		"not out of scope":   {highOnly + "hard: {cpu: 1}", "", "", ""},
	} {
		got := rulesOf(t, c.limitRange, c.quota).obstacle([]translate.PodSet{podsOf(t, 1, c.resources, "")})
		if (got == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

func TestAPodWithoutAClassGetsTheHostsDefault(t *testing.T) {
	r := rulesOf(t, "", highOnly+"hard: {cpu: 1}")
	r.classes = []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}, GlobalDefault: true}}
	if r.obstacle(cpus(t, 2)) == nil {
		t.Error("the quota of the default class does not bind it")
	}
}

func TestPartsAddUpAndKeepWholePages(t *testing.T) {
	whole, sum := pool.Amounts{"cpu": 1001, "limits.cpu": 1002, "a.io/gpu": 2, "hugepages-2Mi": 8 << 20}, pool.Amounts{}
	for _, part := range split(whole, 3) {
		if sum.Add(part, 1); part["cpu"] > part["limits.cpu"] || part["hugepages-2Mi"]%(2<<20) != 0 {
			t.Errorf("the host would refuse %v", part)
		}
	}
	if !sum.Within(whole) || !whole.Within(sum) {
		t.Errorf("the parts add up to %v", sum)
	}
}

func TestAQuotaPodCountsOnlyForWhatItAsks(t *testing.T) {
	claim := func(text string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Annotations[marks.ChargeAnnotation] = text }
	}
	for name, edit := range map[string]func(*corev1.Pod){
		"it claims more":          claim(`{"amounts":{"cpu":9000}}`),
		"it claims another scope": claim(`{"priorityClass":"high","amounts":{"cpu":1000}}`),
		"it claims a credit":      claim(`{"amounts":{"cpu":-1}}`),
		"it claims nothing":       claim(`{}`),
		"it cannot be read":       claim(`[`),
		"it has ended":            func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed },
		"it is being deleted":     func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} },
	} {
		pod := rules{}.podFor(newJob("a", nil, time.Time{}), charge{Amounts: pool.Amounts{"cpu": 1000}}, "name", "node")
		if edit(pod); !heldOf(pod, false).isVoid {
			t.Errorf("%s, and still counts", name)
		}
	}
}
