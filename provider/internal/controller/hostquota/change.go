package hostquota

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// change takes a job from the quota pods that it has to those of a bill. A pod's resources are fixed,
// so a job that grows gets one more for the difference, and one that shrinks gets a smaller one in place of a larger.
// Where a quota counts the pods themselves, one that grows gets a larger one in place of a smaller.
type change struct {
	// covered says that the job holds all of the bill already, or more.
	covered bool
	create  bill
	// replaced have the wrong size, and go when their successors have been created, or to make room for that. spare can go at once.
	replaced, spare []held
}

func (r rules) changeTo(b bill, pods []held) change {
	c := change{create: bill{}}
	holds, kept := bill{}, map[group][]held{}
	for g, amounts := range b {
		c.create[g], holds[g] = maps.Clone(amounts), pool.Amounts{}
	}
	for _, h := range slices.SortedFunc(slices.Values(pods), byAge) {
		if !h.isVoid && holds[h.group] != nil {
			holds[h.group].Add(h.Amounts, 1)
		}
		switch left := c.create[h.group]; {
		case !h.isVoid && h.Amounts.Within(left):
			left.Add(h.Amounts, -1)
			kept[h.group] = append(kept[h.group], h)
		case h.isVoid || h.Seat:
			c.spare = append(c.spare, h)
		default:
			c.replaced = append(c.replaced, h)
		}
	}
	maps.DeleteFunc(c.create, func(_ group, left pool.Amounts) bool { return len(left) == 0 })
	for g, left := range c.create {
		takesMorePods := int64(len(kept[g]))+r.podsFor(left) > r.podsFor(b[g])
		if takesMorePods && r.countingOf(g.scope) != notCounted {
			c.create[g], c.replaced = b[g], append(c.replaced, kept[g]...)
		}
	}
	c.covered = true
	for g, amounts := range b {
		c.covered = c.covered && amounts.Within(holds[g])
	}
	return c
}

func byAge(a, b held) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(len(a.pod.Name), len(b.pod.Name)), cmp.Compare(a.pod.Name, b.pod.Name))
}

func (r rules) usageOfHeld(pods []held) usage {
	u := r.noUsage()
	for _, h := range pods {
		if !h.isVoid {
			u.add(r.usageOfPods(h.scope, h.Amounts, 1), 1)
		}
	}
	return u
}

// needOf returns how much more of the quotas a job takes after a change.
func (r rules) needOf(c change) usage {
	return r.usageOfBill(c.create).beyond(r.usageOfHeld(c.replaced))
}

// writes are the requests for one job. The creates come first.
type writes struct {
	create []charge
	delete []*corev1.Pod
}

func (w writes) isEmpty() bool { return len(w.create)+len(w.delete) == 0 }

// writesFor returns as much of a change as can be made now, and takes what that uses off free.
// Only where the old pods and the new do not fit side by side is a job uncharged for a moment.
func (r rules) writesFor(c change, free usage) (w writes) {
	gone := c.spare
	if created := r.usageOfBill(c.create); free.shortOf(created) == none {
		w.create, gone = r.chargesOf(c.create), slices.Concat(gone, c.replaced)
		free.add(created, -1)
	} else if need := r.needOf(c); free.shortOf(need) == none {
		gone = slices.Concat(gone, c.replaced)
		free.add(need, -1)
	}
	for _, h := range gone {
		if h.pod.DeletionTimestamp == nil || hasKueuesFinalizer(h.pod) {
			w.delete = append(w.delete, h.pod)
		}
	}
	return w
}
