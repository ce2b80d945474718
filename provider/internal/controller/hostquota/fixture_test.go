package hostquota

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// rulesOf takes the limits of a LimitRange, and the specs of quotas that are called q0, q1 and so on.
func rulesOf(t *testing.T, limitRange string, quotas ...string) rules {
	t.Helper()
	var parsed []*corev1.ResourceQuota
	for i, spec := range quotas {
		parsed = append(parsed, new(parse[corev1.ResourceQuota](t, fmt.Sprintf("metadata: {name: q%d}, spec: {%s}", i, spec))))
	}
	return newRules(parsed, []*corev1.LimitRange{new(parse[corev1.LimitRange](t, "spec: {limits: ["+limitRange+"]}"))}, nil)
}

// podsOf takes the resources of their one container, and further fields of their spec.
func podsOf(t *testing.T, count int64, resources, fields string) translate.PodSet {
	t.Helper()
	spec := parse[corev1.PodSpec](t, "containers: [{name: main, resources: {"+resources+"}}], "+fields)
	return translate.PodSet{Name: "workers", Count: count, Spec: spec}
}

func cpus(t *testing.T, count int64) []translate.PodSet {
	return []translate.PodSet{podsOf(t, count, "requests: {cpu: 1}", "")}
}

func newJob(name string, sets []translate.PodSet, created time.Time) *job {
	object := &unstructured.Unstructured{}
	object.SetKind("Job")
	object.SetName(name)
	object.SetUID(types.UID(name))
	workload := pool.Workload{Source: marks.SourceOf(object), Created: created}
	j := &job{description: description{object: object, workload: workload}, history: &history{}, isAsked: true, isKept: true}
	for _, set := range sets {
		j.groups = append(j.groups, kinds.PodGroup{Count: set.Count, Spec: set.Spec})
		if set.Count > 0 {
			j.sets = append(j.sets, set)
		}
	}
	return j
}

// world stands for the host: it stores the pods of each plan, and counts them against the quotas.
type world struct {
	*testing.T
	planner
	jobs []*job
	// local is what the namespace's own pods take.
	local pool.Amounts
	waits map[string]string
	made  int
}

func newWorld(t *testing.T, quotas ...string) *world {
	return &world{T: t, planner: planner{rules: rulesOf(t, "", quotas...), now: time.Now(), handBackAfter: 30 * time.Second}}
}

func (w *world) add(name string, count int64) *job {
	j := newJob(name, cpus(w.T, count), w.now.Add(time.Duration(len(w.jobs))))
	w.jobs = append(w.jobs, j)
	return j
}

// run has a job that has been let in get its copy.
func (w *world) run(j *job) { j.hasCopy, j.holder, j.isAsked = true, "node", false }

func (w *world) setShadows(j *job, count int) { j.shadows = shadowsOf(j.sets[0], count) }

func shadowsOf(set translate.PodSet, count int) []*corev1.Pod {
	sizes, _ := json.Marshal(map[string]corev1.ResourceRequirements{"main": set.Spec.Containers[0].Resources})
	shadow := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{marks.ResourcesAnnotation: string(sizes)}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}
	return slices.Repeat([]*corev1.Pod{shadow}, count)
}

func (w *world) recount() {
	used := w.usageOf(scope{}, w.local)
	for _, j := range w.jobs {
		used.add(w.usageOfShadows(len(j.shadows)), 1)
		for _, h := range j.pods {
			used.add(w.usageOf(pool.ScopeOf(&h.pod.Spec), pool.PodDemand(h.pod)), 1)
		}
	}
	for i := range w.limits {
		w.limits[i].used = used[i]
	}
}

// settle plans until nothing is left to write, a little later, and again.
func (w *world) settle() {
	w.Helper()
	for range 2 {
		for plans := 0; w.step(); plans++ {
			if plans > 10 {
				w.Fatal("the plans do not come to rest")
			}
		}
		w.now = w.now.Add(doubtTime)
	}
}

func (w *world) step() (wrote bool) {
	w.Helper()
	w.recount()
	w.waits = map[string]string{}
	for _, d := range w.plan(slices.Clone(w.jobs), w.noUsage()) {
		if d.wait != nil {
			w.waits[d.object.GetName()] = d.wait.Message
		}
		for _, c := range d.create {
			w.made++
			d.pods = append(d.pods, heldOf(w.podFor(d.job, c, fmt.Sprint(w.made), "node"), false))
			w.recount()
			taken := w.usageOfPods(c.scope, c.Amounts, 1)
			for i, l := range w.limits {
				if taken[i] > 0 && l.used > l.hard {
					w.Fatalf("the host would refuse %v for %s", c, d.object.GetName())
				}
			}
		}
		d.pods = slices.DeleteFunc(d.pods, func(h held) bool { return slices.Contains(d.delete, h.pod) })
		wrote = wrote || !d.isEmpty()
	}
	return wrote
}

// expect settles, and compares each job's CPUs and seats, as in "a:2+1 b:0!". A job that waits has the mark.
func (w *world) expect(want string) {
	w.Helper()
	w.settle()
	var all []string
	for _, j := range w.jobs {
		total := pool.Amounts{}
		for _, h := range j.pods {
			total.Add(h.Amounts, 1)
		}
		text := fmt.Sprint(j.object.GetName(), ":", total[corev1.ResourceCPU]/1000)
		if seats := total[corev1.ResourcePods]; seats > 0 {
			text += fmt.Sprint("+", seats)
		}
		if w.waits[j.object.GetName()] != "" {
			text += "!"
		}
		all = append(all, text)
	}
	if got := strings.Join(all, " "); got != want {
		w.Fatalf("the charges are %q, want %q; the waits are %v", got, want, w.waits)
	}
}
