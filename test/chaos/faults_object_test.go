package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
)

func (s *installation) objectFaults() []fault {
	unfinished := func(o *check.Object) bool { return !o.Ended() }
	return []fault{
		{"deleted-copy", 3, s.onCopy(unfinished, func(o *check.Object) error { return s.stranger.delete(o, false) })},
		{"force-deleted-copy", 3, s.onCopy(unfinished, func(o *check.Object) error { return s.stranger.delete(o, true) })},
		{"evicted-copy", 3, s.onCopy(func(o *check.Object) bool { return o.Kind == podKind && unfinished(o) }, s.evict)},
		{"drained-copies", 3, s.drainCopies},
		{"vanished-copy", 3, s.onCopy(unfinished, s.vanish)},
		{"unmarked-copy", 3, s.unmark},
		{"deleted-anchor", 1, s.deleteAnchors},
		{"kubelet-restart", 4, func(*rand.Rand) bool { return s.player.RestartKubelet(s.ctx) > 0 }},
		{"cloned-copy", 2, s.onCopy(unfinished, s.clone)},
		{"deleted-shadow", 2, s.deleteShadow(new(metav1.DeletePropagationBackground))},
		{"collected-shadow", 2, s.deleteShadow(nil)},
		{"deleted-node", 1, func(*rand.Rand) bool {
			return s.struck(s.host.Client.CoreV1().Nodes().Delete(s.ctx, s.name, metav1.DeleteOptions{}))
		}},
	}
}

// patiently has each fault wait a little for something to strike, since copies come in bursts between the other faults.
func (s *installation) patiently(faults []fault) []fault {
	for i, f := range faults {
		faults[i].strike = func(random *rand.Rand) bool {
			for deadline := time.Now().Add(s.faultInterval / 2); !f.strike(random); {
				if time.Now().After(deadline) || !pause(s.ctx, 100*time.Millisecond) {
					return false
				}
			}
			return true
		}
	}
	return faults
}

func (s *installation) struck(err error) bool {
	s.expect(unlessOvertaken(err))
	return err == nil
}

func (s *installation) onCopy(match func(*check.Object) bool, act func(*check.Object) error) func(*rand.Rand) bool {
	return func(random *rand.Rand) bool {
		victims := s.liveCopies(match)
		return len(victims) > 0 && s.struck(act(oneOf(random, victims...)))
	}
}

// liveCopies spares the drills, which last so long that few would get through.
func (s *installation) liveCopies(match func(*check.Object) bool) []*check.Object {
	return s.copies.list(func(o *check.Object) bool {
		live := o.Free() && !o.Deleting() && !isDrill(o.Name)
		return live && o.Host() == s.host.Name && match(o)
	})
}

// drainCopies evicts up to eight running pods at once.
func (s *installation) drainCopies(random *rand.Rand) (struck bool) {
	victims := s.liveCopies(func(o *check.Object) bool { return o.Kind == podKind && o.Running() })
	random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	for _, o := range victims[:min(len(victims), 8)] {
		struck = s.struck(s.evict(o)) || struck
	}
	return struck
}

// unmark takes farnode's labels or its annotations off a copy that admission leaves alone.
func (s *installation) unmark(random *rand.Rand) bool {
	plain := func(o *check.Object) bool { return !o.Ended() && o.Admission() == check.Admission{} }
	return s.onCopy(plain, func(o *check.Object) error {
		field, all := "labels", o.Labels
		if oneIn(random, 2) {
			field, all = "annotations", o.Annotations
		}
		removed := fields{}
		for key := range all {
			if isMark(key) {
				removed[key] = nil
			}
		}
		return s.stranger.patch(o, fields{"metadata": fields{"resourceVersion": o.ResourceVersion, field: removed}})
	})(random)
}

// deleteAnchors strikes those of both hosts, since only farnode's marks tell them apart.
func (s *installation) deleteAnchors(*rand.Rand) (struck bool) {
	for _, namespace := range s.remoteNamespaces() {
		configMaps := s.stranger.typed.CoreV1().ConfigMaps(namespace)
		anchors, err := configMaps.List(s.ctx, metav1.ListOptions{LabelSelector: "farnode.dev/kind=anchor"})
		if err != nil {
			return s.struck(err)
		}
		for _, anchor := range anchors.Items {
			struck = s.struck(configMaps.Delete(s.ctx, anchor.Name, metav1.DeleteOptions{})) || struck
		}
	}
	return struck
}

func (s *installation) evict(o *check.Object) error {
	return s.stranger.typed.CoreV1().Pods(o.Namespace).EvictV1(s.ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, UID: o.UID}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(o.UID)),
	})
}

// vanish removes a copy, finalizer and all.
func (s *installation) vanish(o *check.Object) error {
	if err := s.stranger.patch(o, fields{"metadata": fields{"resourceVersion": o.ResourceVersion, "finalizers": nil}}); err != nil {
		return err
	}
	return s.stranger.delete(o, true)
}

// clone does what kubectl get -o yaml, a new name and kubectl create do, but for the owners, with which it would be collected.
func (s *installation) clone(o *check.Object) error {
	_, err := s.stranger.create(o.Kind,
		inherited(o, fmt.Sprintf("%s-clone-%x", o.Name, rand.Uint32()), check.Foreign), body(o.Kind, "", ""))
	return err
}
