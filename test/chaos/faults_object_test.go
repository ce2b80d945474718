package chaos

import (
	"fmt"
	"math/rand/v2"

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
		{"vanished-copy", 3, s.onCopy(s.shownRunning, s.vanish)},
		{"cloned-copy", 2, s.onCopy(unfinished, s.clone)},
		{"deleted-node", 1, func(*rand.Rand) bool {
			return s.struck(s.host.Client.CoreV1().Nodes().Delete(s.ctx, s.name, metav1.DeleteOptions{}))
		}},
	}
}

func (s *installation) struck(err error) bool {
	s.expect(unlessOvertaken(err))
	return err == nil
}

func (s *installation) onCopy(match func(*check.Object) bool, act func(*check.Object) error) func(*rand.Rand) bool {
	return func(random *rand.Rand) bool {
		victims := s.copies.list(func(o *check.Object) bool {
			live := o.Free() && !o.Deleting()
			return live && o.Host() == s.host.Name && match(o)
		})
		return len(victims) > 0 && s.struck(act(oneOf(random, victims...)))
	}
}

func (s *installation) evict(o *check.Object) error {
	return s.stranger.typed.CoreV1().Pods(s.name).EvictV1(s.ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, UID: o.UID}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(o.UID)),
	})
}

// shownRunning keeps vanish to the copies that the host knows of. Until then only its finalizer
// keeps a custom resource from being made again.
func (s *installation) shownRunning(copied *check.Object) bool {
	return len(s.workloads.list(func(o *check.Object) bool { return o.ID() == copied.ID() && o.Running() })) > 0
}

// vanish removes a copy, finalizer and all.
func (s *installation) vanish(o *check.Object) error {
	if err := s.stranger.patch(o, fields{"metadata": fields{"resourceVersion": o.ResourceVersion, "finalizers": nil}}); err != nil {
		return err
	}
	return s.stranger.delete(o, true)
}

// clone does what kubectl get -o yaml, a new name and kubectl create do.
func (s *installation) clone(o *check.Object) error {
	_, err := s.stranger.create(o.Kind,
		inherited(o, fmt.Sprintf("%s-clone-%x", o.Name, rand.Uint32()), check.Foreign), body(o.Kind, "", ""))
	return err
}
