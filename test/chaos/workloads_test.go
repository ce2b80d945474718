package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
)

const (
	// backlog bounds the stories of one host that are under way, so that a slow machine gets fewer.
	backlog = 250
	// secrets are so many that each one's copy is now and then unused for long enough to be collected.
	secrets = 24
)

func secretName(i int) string { return fmt.Sprint("key-", i) }

// story is what a user does with one name: one workload after another.
type story struct {
	kind, name string
	// nameTaken says that a foreign object has the name on the remote.
	nameTaken bool
	// untilSuccess ends the story with the first workload that succeeds.
	untilSuccess bool
	lives        []life
}

type life struct {
	name      string
	script    script
	secret    string
	admission check.Admission
	// relabel is when the user changes the workload, and cancel when the user deletes it whatever its
	// state. Without a cancel, the user waits for its end.
	relabel, cancel time.Duration
	force, keep     bool
	// pool is nil for a workload that names the first member.
	pool *poolPlan
}

func (s *installation) story(n int) story {
	st := s.plainStory(n)
	if random := s.random("pool", n); random.IntN(10) < s.poolShare {
		return s.inPool(st, random)
	}
	return st
}

func (s *installation) plainStory(n int) story {
	random := s.random("story", n)
	st := story{kind: podKind, name: fmt.Sprint(s.host.Name, "-", n), nameTaken: n%31 == 7}
	if n%5 < 2 {
		st.kind = jobKind
	}
	shared := n%11 == 3 && !st.nameTaken
	if shared {
		st.name = fmt.Sprint("both-", n)
	}
	if n%10 == 2 && !s.aimed {
		return controlled(st, random)
	}
	for range oneOf(random, 1, 1, 2, 3) {
		st.lives = append(st.lives, s.life(st, random))
	}
	last := &st.lives[len(st.lives)-1]
	if last.cancel == 0 && !shared {
		last.keep = s.aimed || oneIn(random, 8)
	}
	return st
}

func (s *installation) life(st story, random *rand.Rand) life {
	l := life{name: st.name, script: newScript(random), force: oneIn(random, 2)}
	if oneIn(random, 8) && !s.aimed {
		l.secret = secretName(random.IntN(secrets))
	}
	if oneIn(random, 8) {
		l.relabel = between(random, time.Millisecond, time.Second)
	}
	if oneIn(random, 10) {
		l.admission = s.chooseAdmission(random)
	}
	// A custom resource waits for as long as its name is taken.
	neverStarts := st.nameTaken && st.kind == jobKind
	if oneIn(random, 5) || neverStarts {
		l.cancel = between(random, time.Millisecond, oneOf(random, 200*time.Millisecond, 4*time.Second, 10*time.Second))
		l.script.Runs = oneOf(random, l.script.Runs, 24*time.Hour)
	}
	if s.fleeting {
		l.script.Runs, l.script.TTL = 0, true
	}
	return l
}

func newScript(random *rand.Rand) script {
	return script{Worker: oneIn(random, 5), Script: player.Script{
		Runs: between(random, 0, 2*time.Second), ExitCode: oneOf[int32](random, 0, 0, 1, 7), TTL: oneIn(random, 2),
		// A container that exits 0 at once on SIGTERM is the hardest loss to tell from a success.
		Stops: oneOf(random, 0, between(random, time.Second, 4*time.Second)), StopCode: oneOf[int32](random, 0, 0, 75, 143),
	}}
}

// controlled returns the story of a controller that deletes its pod when that has failed, and makes a replacement.
// Like a StatefulSet it uses the name again, or like a Job it takes a new one. Its pods run for long enough to be evicted.
func controlled(st story, random *rand.Rand) story {
	st.untilSuccess = true
	renames := oneIn(random, 2)
	for i := range 3 {
		l := life{name: st.name, script: newScript(random)}
		if renames {
			l.name = fmt.Sprint(st.name, "-try-", i)
		}
		l.script.Runs, l.script.Stops = between(random, 2*time.Second, 8*time.Second), between(random, 2*time.Second, 5*time.Second)
		st.lives = append(st.lives, l)
	}
	return st
}

// stream starts stories until ctx ends.
func (s *installation) stream(ctx context.Context) {
	interval := time.Duration(float64(len(s.hosts)) * float64(time.Second) / s.rate)
	room := make(chan struct{}, backlog)
	for n := 0; ; n++ {
		select {
		case room <- struct{}{}:
		case <-ctx.Done():
			return
		}
		st := s.story(n)
		s.begin(func() error {
			defer func() { <-room }()
			return s.tell(ctx, st)
		})
		if !pause(ctx, time.Duration(len(st.lives))*interval) {
			return
		}
	}
}

// begin tells a story, whose end the run waits for.
func (r *run) begin(tell func() error) {
	r.unfinished.Add(1)
	r.background.Go(func() {
		r.expect(tell())
		r.unfinished.Add(-1)
	})
}

func (s *installation) tell(ctx context.Context, st story) error {
	if st.nameTaken {
		s.makeForeign(s.stranger, st.kind, st.name)
	}
	predecessor := ""
	for i, l := range st.lives {
		if ctx.Err() != nil {
			break
		}
		labels := map[string]string{check.IDLabel: fmt.Sprintf("%s.%s.%d", s.host.Name, st.name, i), check.ReplacesLabel: predecessor}
		outcome, err := s.live(st.kind, l, labels)
		if err != nil {
			return fmt.Errorf("%s %s: %w", st.kind, l.name, err)
		}
		if st.untilSuccess && outcome == check.Succeeded {
			break
		}
		predecessor = labels[check.IDLabel]
	}
	return nil
}

// live returns when the name is free again, or the workload is one to keep and has ended.
// The outcome is empty unless it waited for one.
func (s *installation) live(kind string, l life, labels map[string]string) (outcome check.Outcome, err error) {
	o, err := s.submit(kind, l, labels)
	if err != nil {
		return "", err
	}
	if l.relabel > 0 && pause(s.ctx, l.relabel) {
		if err := s.user.patch(o, fields{"metadata": fields{"labels": fields{"changed": "yes"}}}); unlessOvertaken(err) != nil {
			return "", err
		}
	}
	if err := s.meddle(o, l); err != nil {
		return "", err
	}
	if l.cancel > 0 {
		pause(s.ctx, l.cancel)
	} else if ended := s.await(o, (*check.Object).Ended); ended != nil {
		outcome = ended.End().Outcome
	}
	if l.keep {
		return outcome, nil
	}
	if err := s.user.delete(o, l.force); err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if !l.force {
		s.await(o, func(*check.Object) bool { return false })
	}
	return outcome, nil
}

func (s *installation) submit(kind string, l life, labels map[string]string) (*check.Object, error) {
	script, err := json.Marshal(l.script)
	if err != nil {
		return nil, err
	}
	if l.admission != (check.Admission{}) {
		labels[check.AdmissionLabel] = l.admission.String()
	}
	content := body(kind, s.name, l.secret)
	if l.pool != nil {
		labels[check.PoolLabel], content = "yes", s.selectPool(kind, l.pool, l.secret)
	}
	meta := metav1.ObjectMeta{Name: l.name, Labels: labels, Annotations: map[string]string{scriptAnnotation: string(script)}}
	o, err := s.user.create(kind, meta, content)
	if err == nil {
		s.created.Add(1)
	}
	return o, err
}

// await waits until a workload passes a test, and returns it. It returns nil for one that has gone.
func (s *installation) await(o *check.Object, test func(*check.Object) bool) *check.Object {
	for {
		now, gone := s.workloads.get(o.UID)
		if now != nil && test(now) {
			return now
		}
		if gone || !pause(s.ctx, 100*time.Millisecond) {
			return nil
		}
	}
}

// body returns all but the metadata of an object, which selects a node and mounts a Secret if they are named.
func body(kind, node, secret string) fields { return withPod(kind, podSpec(node, secret)) }

func podSpec(node, secret string) fields {
	// No scheduler has this name: the player binds copies itself.
	pod := fields{
		"schedulerName": "played", "restartPolicy": "Never", "automountServiceAccountToken": false,
		"containers": []fields{{"name": container, "image": "none"}},
	}
	if node != "" {
		pod["nodeSelector"] = fields{clusterKey: node}
	}
	if secret != "" {
		pod["volumes"] = []fields{{"name": "key", "secret": fields{"secretName": secret}}}
		pod["containers"].([]fields)[0]["volumeMounts"] = []fields{{"name": "key", "mountPath": "/key"}}
	}
	return pod
}

func withPod(kind string, pod fields) fields {
	switch kind {
	case podKind:
		return fields{"spec": pod}
	case jobKind:
		return fields{"spec": fields{"tfReplicaSpecs": fields{"Worker": fields{"template": fields{"spec": pod}}}}}
	default:
		return fields{}
	}
}

func (r *run) makeForeign(c client, kind, name string) {
	_, err := c.create(kind, metav1.ObjectMeta{Name: name, Labels: map[string]string{check.RoleLabel: check.Foreign}}, body(kind, "", ""))
	r.expect(err)
}
