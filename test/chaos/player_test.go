package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/farnode/farnode/test/chaos/check"
)

const (
	scriptAnnotation = "chaos.test/script"
	container        = "tensorflow"
)

// script is what a workload does when it runs.
type script struct {
	Runs     time.Duration
	ExitCode int32
	// TTL has the copy deleted as soon as it ends, and Worker has the operator make a pod for it.
	TTL, Worker bool
}

// player is the remote's scheduler, kubelet and operator. It runs whatever copy is free to run.
type player struct {
	*run
	api   client
	queue workqueue.TypedDelayingInterface[types.UID]
	// due holds the time.Time at which each started copy ends, by UID.
	due sync.Map
}

func (r *run) startPlayer() {
	p := &player{run: r, api: r.client(r.remote, check.Player), queue: workqueue.NewTypedDelayingQueue[types.UID]()}
	r.background.Go(func() { <-r.ctx.Done(); p.queue.ShutDown() })
	r.background.Go(p.keepNode)
	r.copies = r.mirror(p.api, p.queue.Add)
	for range 16 {
		r.background.Go(func() {
			for uid, over := p.queue.Get(); !over; uid, over = p.queue.Get() {
				// A write that is overtaken is followed by another event.
				r.expect(unlessOvertaken(p.play(uid)))
				p.queue.Done(uid)
			}
		})
	}
}

// keepNode keeps the remote's controllers from clearing away the pods of the played node.
func (p *player) keepNode() {
	meta := metav1.ObjectMeta{Name: p.name}
	ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	_, err := p.remote.Client.CoreV1().Nodes().Create(p.ctx, &corev1.Node{ObjectMeta: meta, Status: ready}, metav1.CreateOptions{})
	p.expect(err)
	leases := p.remote.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Create(p.ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
	for err == nil && pause(p.ctx, 5*time.Second) {
		lease.Spec.RenewTime = new(metav1.NowMicro())
		lease, err = leases.Update(p.ctx, lease, metav1.UpdateOptions{})
	}
	p.expect(err)
}

func (p *player) play(uid types.UID) error {
	o, _ := p.copies.get(uid)
	if o == nil || o.ID() == "" || !o.Free() {
		return nil
	}
	var s script
	if err := json.Unmarshal([]byte(o.Annotations[scriptAnnotation]), &s); err != nil {
		return fmt.Errorf("the script of %s: %w", o.Name, err)
	}
	switch {
	case o.Deleting():
		return p.stop(o)
	case o.Ended() && s.TTL:
		return p.api.delete(o, false)
	case o.Ended():
		return nil
	case o.Kind == podKind && o.Spec.NodeName == "":
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: o.Name, UID: uid}, Target: corev1.ObjectReference{Name: p.name}}
		return p.api.core.Pods(p.name).Bind(p.ctx, binding, metav1.CreateOptions{})
	case !o.Running():
		return p.start(o, s)
	}
	due, _ := p.due.LoadOrStore(uid, time.Now().Add(s.Runs))
	if left := time.Until(due.(time.Time)); left > 0 {
		p.queue.AddAfter(uid, left)
		return nil
	}
	return p.end(o, s.ExitCode)
}

func (p *player) start(o *check.Object, s script) error {
	for _, volume := range o.Spec.Volumes {
		if _, err := p.api.core.Secrets(p.name).Get(p.ctx, volume.Secret.SecretName, metav1.GetOptions{}); err != nil {
			p.queue.AddAfter(o.UID, time.Second)
			return err
		}
	}
	if o.Kind == jobKind && s.Worker {
		// Operators hand an object's labels and annotations down, farnode's marks among them.
		meta := inherited(o, o.Name+"-worker", check.Worker)
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: resources[jobKind].GroupVersion().String(), Kind: jobKind, Name: o.Name, UID: o.UID, Controller: new(true),
		}}
		if _, err := p.api.create(podKind, meta, body(podKind, "", "")); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return p.report(o, "Running", fields{"running": fields{"startedAt": metav1.Now()}})
}

// stop plays a container that exits 0 on SIGTERM, which is the hardest loss to tell from a success.
func (p *player) stop(o *check.Object) error {
	switch grace := o.DeletionGracePeriodSeconds; {
	case o.Kind == podKind && o.Running():
		return p.end(o, 0)
	case grace != nil && *grace > 0:
		return p.api.delete(o, true)
	}
	return nil
}

func (p *player) end(o *check.Object, exitCode int32) error {
	outcome := check.Succeeded
	if exitCode != 0 {
		outcome = check.Failed
	}
	return p.report(o, string(outcome), fields{"terminated": fields{"exitCode": exitCode, "message": o.UID, "finishedAt": metav1.Now()}})
}

// report writes a pod's phase and its container's state, or a job's condition. The copy's UID signs a result.
func (p *player) report(o *check.Object, phase string, state fields) error {
	status := fields{"replicaStatuses": fields{}, "conditions": []fields{{"type": phase, "status": "True", "message": o.UID}}}
	if o.Kind == podKind {
		status = fields{
			"phase": phase, "startTime": o.CreationTimestamp, "observedGeneration": o.Generation,
			"containerStatuses": []fields{{"name": container, "state": state}},
		}
	}
	return p.api.patch(o, fields{"metadata": fields{"resourceVersion": o.ResourceVersion}, "status": status}, "status")
}

// inherited returns the metadata of an object that has a copy's marks, but is no workload.
func inherited(o *check.Object, name, role string) metav1.ObjectMeta {
	labels := maps.Clone(o.Labels)
	delete(labels, check.IDLabel)
	labels[check.RoleLabel] = role
	return metav1.ObjectMeta{Name: name, Labels: labels, Annotations: o.Annotations, OwnerReferences: o.OwnerReferences}
}
