package chaos

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/sandbox"
)

// explained bounds the findings of one count that are told in full.
const explained = 3

type verdict struct {
	check.Report
	run    *run
	writes []check.Write
}

// state leaves out the network's pods, which are meant to outlast the workloads. miscounted judges those.
func (r *run) state() check.State {
	state := check.State{}
	for _, c := range r.clusters() {
		for _, namespace := range r.namespacesOn(c) {
			state[c.Name] = append(state[c.Name], r.objectsIn(c, namespace)...)
		}
	}
	return state
}

func (r *run) objectsIn(c *sandbox.Cluster, namespace string) (objects []*check.Object) {
	for _, resource := range resources {
		list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(r.Context(), metav1.ListOptions{})
		r.must(err)
		for i := range list.Items {
			o, err := decode(&list.Items[i])
			r.must(err)
			if !isRelay(o.Spec.PodSpec) && o.Labels[trafficLabel] == "" && !r.mayStillBeHeld(o) {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

// mayStillBeHeld saves the wait for the last of the deleted jobs that keep their names for a minute. The earlier ones show that they go.
func (r *run) mayStillBeHeld(o *check.Object) bool {
	return o.KeepsItsName() && o.Deleting() && o.CreationTimestamp.After(r.mended.Add(-30*time.Second))
}

func (r *run) writes() (writes []check.Write) {
	for _, c := range r.clusters() {
		for _, e := range c.Audit(r, func(e sandbox.AuditEvent) bool {
			return e.IsWrite() && slices.Contains(r.namespacesOn(c), e.Object.Namespace) && e.Object.Resource != "events"
		}) {
			w := check.Write{
				Time: e.Time.Local(), Cluster: c.Name, By: cmp.Or(r.actors[e.User], check.Actor{Party: check.System}), Code: e.Code,
				Verb: e.Verb, Resource: e.Object.Resource, Subresource: e.Object.Subresource, Name: e.Object.Name,
			}
			if err := w.Decode(e.Request, e.Reply); err != nil {
				r.Fatalf("%s: %v", e, err)
			}
			writes = append(writes, w)
		}
	}
	return writes
}

func (r *run) judge() verdict {
	final := r.state()
	v := verdict{run: r, writes: r.writes()}
	v.Report = check.Run(v.writes, final)
	r.Logf("seed %d: %s", r.seed, v.Report)
	r.Log(r.injected.tally())
	for _, s := range r.installations {
		if s.second != nil && slices.ContainsFunc([]string{killInHandBack, frozenInHandBack}, r.faults.MatchString) {
			r.Log(s.drills.tally())
		}
	}
	r.Logf("admission changed or refused %d writes", r.webhook.struck.Load())
	if created := int(r.created.Load()); v.Workloads < created {
		r.Errorf("the audit logs show %d of the %d workloads", v.Workloads, created)
	}
	return v
}

var panicked = regexp.MustCompile(`(?m)(panic: |^fatal error: ).*(\n.*){0,30}`)

func (v verdict) wantClean(t *testing.T) {
	t.Helper()
	sawFault := len(v.run.injected.entries) > 0 || v.run.webhook.struck.Load() > 0
	if v.Results == 0 || !sawFault {
		t.Error("the run proves nothing: it saw no result, or no fault")
	}
	for _, count := range slices.Concat(check.Counts, check.NetworkCounts) {
		for i, f := range v.Of(count) {
			if i < explained && f.Object != nil {
				t.Errorf("%s\n%s", f, v.trail(f.Object.Name))
			} else if i < 10*explained {
				t.Error(f)
			}
		}
	}
	if v.Pooled > 0 && v.Moved == 0 {
		t.Error("the run proves nothing of the pool: no workload moved")
	}
	for _, s := range v.run.members() {
		if s.second != nil {
			s.wantEachMomentStruck(t)
		}
		for _, r := range s.replicas {
			if report := panicked.FindString(r.Log()); report != "" {
				t.Errorf("%s: %s", r.actor, report)
			}
		}
	}
}

// near reports whether a fault may have been felt between the first and the last of some sorted times.
func (e entry) near(times []time.Time) bool {
	// A silent watch is felt for this long.
	const margin = 20 * time.Second
	if len(times) == 0 {
		return false
	}
	return e.to.After(times[0].Add(-margin)) && e.from.Before(times[len(times)-1].Add(margin))
}

// trail returns the writes to all objects of a story, the faults of that time, and what farnode logged of it.
func (v verdict) trail(name string) string {
	name = cmp.Or(regexp.MustCompile(`^[a-z]+-\d+`).FindString(name), name)
	named := regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`)
	var lines []string
	var times []time.Time
	for _, w := range v.writes {
		if named.MatchString(w.Name) {
			lines, times = append(lines, w.String()), append(times, w.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for _, e := range v.run.injected.entries {
		if e.schedule != "object" && e.near(times) {
			lines = append(lines, e.String())
		}
	}
	slices.Sort(lines)
	for _, s := range v.run.members() {
		for _, r := range s.replicas {
			for line := range strings.Lines(r.Log()) {
				if named.MatchString(line) {
					lines = append(lines, fmt.Sprintf("%s: %s", r.actor, strings.TrimSpace(line)))
				}
			}
		}
	}
	// Every node and namespace starts with the run's name.
	return strings.ReplaceAll(strings.Join(lines, "\n"), v.run.name, "run")
}
