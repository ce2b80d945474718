//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/player"
)

// limit is the route on which a bare client makes the writes that the design needs, and no read:
//
//	pod:    bind, create gated, record, lift the gate; then status on the host, remove the finalizer
//	RayJob: claim, create;                             then status on the host, record, remove the finalizer
//
// It starts from the reply to the create, where a bridge must wait for its watch. As in farnode, what follows a status waits for the end of a burst.
func (r *rig) limit(k kind) *route {
	l := &replay{route: r.route(k, r.host, playedNode)}
	anchor := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "anchor"}}
	anchor, err := r.remote.core.CoreV1().ConfigMaps(l.namespace).Create(r.ctx, anchor, metav1.CreateOptions{})
	r.must(err)
	l.anchor = metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: anchor.Name, UID: anchor.UID, Controller: new(true)}

	out, back := make(stage, inFlight), make(stage, inFlight)
	l.quiet = sync.NewCond(&l.mu)
	l.created = func(host object) {
		l.countUnderWay(1)
		out.run(r, func() error { return l.forward(host) })
	}
	r.follow(r.ctx, r.remote, k, l.namespace, func(copied object) {
		if k.succeeded(copied) && len(copied.GetFinalizers()) > 0 {
			back.run(r, func() error { return l.settle(copied, back) })
		}
	})
	return l.route
}

type replay struct {
	*route
	anchor metav1.OwnerReference
	// forwarded holds, by name, a channel that yields the host object once that is ready for its status.
	forwarded sync.Map
	// mu guards underWay, which counts the workloads that lack their status. quiet is signalled when none does.
	mu       sync.Mutex
	underWay int
	quiet    *sync.Cond
}

func (l *replay) countUnderWay(change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.underWay += change; l.underWay == 0 {
		l.quiet.Broadcast()
	}
}

func (l *replay) awaitQuiet() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.underWay > 0 {
		l.quiet.Wait()
	}
}

func (l *replay) forward(host object) (err error) {
	forwarded := make(chan object, 1)
	l.forwarded.Store(host.GetName(), forwarded)
	copied, raise := l.copyOf(host), ""
	pod, isPod := copied.(*corev1.Pod)
	if isPod {
		pod.OwnerReferences = []metav1.OwnerReference{l.anchor}
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "farnode.dev/unrecorded"}}
		tolerations := host.(*corev1.Pod).Spec.Tolerations
		tolerations[len(tolerations)-1].TolerationSeconds = new(int64(3600))
		raise = `, "spec": {"tolerations": ` + asJSON(tolerations) + `}`
		err = player.Bind(l.ctx, l.limitOnHost.core, host, playedNode)
	} else {
		host, err = l.record(host, "", "")
	}
	if err != nil {
		return err
	}
	copied, err = l.kind.create(l.ctx, l.remote, copied)
	if err != nil {
		return err
	}
	if !isPod {
		forwarded <- host
		return nil
	}
	host, err = l.record(host, copied.GetUID(), raise)
	if err != nil {
		return err
	}
	forwarded <- host
	_, err = l.kind.patch(l.ctx, l.remote, copied, types.MergePatchType, `{"spec": {"schedulingGates": null}}`)
	return err
}

// copyOf has the marks that say whose a copy is, and the finalizer.
func (l *replay) copyOf(host object) object {
	copied, labels := l.kind.build(""), map[string]string{"farnode.dev/owner": playedNode, "farnode.dev/kind": l.kind.String()}
	maps.Copy(labels, host.GetLabels())
	copied.SetName(host.GetName())
	copied.SetNamespace(l.namespace)
	copied.SetLabels(labels)
	copied.SetAnnotations(map[string]string{
		"farnode.dev/host-cluster": string(l.anchor.UID), "farnode.dev/node": playedNode,
		"farnode.dev/host-namespace": l.namespace, "farnode.dev/host-name": host.GetName(), "farnode.dev/host-uid": string(host.GetUID()),
	})
	copied.SetFinalizers([]string{"farnode.dev/result"})
	return copied
}

func (l *replay) record(host object, copied types.UID, more string) (object, error) {
	record := fmt.Sprintf(`{"uid":%q,"node":%q,"copy":{"uid":%q}}`, host.GetUID(), playedNode, copied)
	return l.kind.patch(l.ctx, l.limitOnHost, host, types.MergePatchType,
		fmt.Sprintf(`{"metadata": {"annotations": {"farnode.dev/record": %q}}%s}`, record, more))
}

func (l *replay) settle(copied object, back stage) error {
	forwarded, first := l.forwarded.LoadAndDelete(copied.GetName())
	if !first {
		return fmt.Errorf("somebody else writes to the copy of %s", copied.GetName())
	}
	host := <-forwarded.(chan object)
	if err := l.kind.mirror(l.ctx, l.limitOnHost, host, copied); err != nil {
		return err
	}
	l.countUnderWay(-1)
	go func() {
		l.awaitQuiet()
		back.run(l.rig, func() error { return l.tidy(host, copied) })
	}()
	return nil
}

func (l *replay) tidy(host, copied object) error {
	if _, isPod := host.(*corev1.Pod); !isPod {
		if _, err := l.record(host, copied.GetUID(), ""); err != nil {
			return err
		}
	}
	_, err := l.kind.patch(l.ctx, l.remote, copied, types.MergePatchType, `{"metadata": {"finalizers": null}}`)
	return err
}

func asJSON(tolerations []corev1.Toleration) string {
	data, _ := json.Marshal(tolerations) // strings and numbers always encode
	return string(data)
}
