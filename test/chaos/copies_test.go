package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
)

const (
	scriptAnnotation = "chaos.test/script"
	container        = "tensorflow"
)

// script travels from the host to the player in an annotation.
type script struct {
	player.Script
	// Worker has the operator make a pod for a job.
	Worker bool

	// Unscheduled is how long the first copy of a pool's pod gets no node. With BoundAtDelete, it gets one just as it is being deleted.
	Unscheduled   time.Duration
	BoundAtDelete bool
	// Suspends says that the user will suspend a pool's job. It has a pod that runs, and that takes Stops to stop.
	Suspends bool
}

// startPlayer has every copy that is free to run played to its script.
func (r *run) startPlayer() {
	heartbeat, err := player.AddNode(r.ctx, r.remote.Client, r.name)
	if err != nil {
		r.Fatal(err)
	}
	r.background.Go(func() { r.expect(heartbeat()) })

	api := r.client(r.remote, check.Player)
	p := player.New(player.Options{
		Client: api.typed, Dynamic: api.dynamic, Node: r.name, Workers: 16,
		// A write that is overtaken is followed by another event.
		OnError: func(err error) { r.expect(unlessOvertaken(err)) },
	})
	r.player, r.played = p, api
	r.background.Go(func() { p.Run(r.ctx) })
	r.copies = r.watch(api, func(o *check.Object, gone bool) {
		switch {
		case gone:
			p.Forget(o.UID)
		case o.ID() != "" && o.Free(), o.Labels[check.RoleLabel] == check.Worker:
			r.expect(r.show(o))
		}
	})
}

func scriptOf(o *check.Object) (s script, err error) {
	if err := json.Unmarshal([]byte(o.Annotations[scriptAnnotation]), &s); err != nil {
		return s, fmt.Errorf("the script of %s: %w", o.Name, err)
	}
	return s, nil
}

func (r *run) show(o *check.Object) error {
	s, err := scriptOf(o)
	switch isIdleWorker := o.ID() == "" && !s.Suspends; {
	case err != nil || isIdleWorker || r.holdsBack(o, s):
		return err
	case o.Suspended() && !o.Ended():
		return r.suspend(o)
	}
	s.Runs = r.runTime(o, s)
	var startedAt metav1.Time
	if containers := o.Status.ContainerStatuses; len(containers) > 0 && containers[0].State.Running != nil {
		startedAt = containers[0].State.Running.StartedAt
	}
	r.player.See(player.Copy{
		Object: o, Resource: resources[o.Kind], Container: container, Script: s.Script,
		Bound: o.Spec.NodeName != "", Running: o.Running(), Ended: o.Ended(),
		ObservedGeneration: o.Status.ObservedGeneration, StartedAt: startedAt,
		Prepare: func() error { return prepare(r.played, o, s) },
	})
	return nil
}

// prepare fails while a pod's Secret is missing, as a kubelet would, and makes a job's worker pod.
func prepare(api client, o *check.Object, s script) error {
	for _, volume := range o.Spec.Volumes {
		if _, err := api.of(secretKind, o.Namespace).Get(api.ctx, volume.Secret.SecretName, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	if hasWorker := s.Worker || s.Suspends; o.Kind != jobKind || !hasWorker {
		return nil
	}
	// Operators hand an object's labels and annotations down, farnode's marks among them.
	meta := inherited(o, workerName(o, s), check.Worker)
	meta.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: resources[jobKind].GroupVersion().String(), Kind: jobKind, Name: o.Name, UID: o.UID,
		Controller: new(true), BlockOwnerDeletion: new(true),
	}}
	if _, err := api.create(podKind, meta, body(podKind, "", "")); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// inherited returns the metadata of an object that has a copy's marks, but is no workload.
func inherited(o *check.Object, name, role string) metav1.ObjectMeta {
	labels := maps.Clone(o.Labels)
	delete(labels, check.IDLabel)
	delete(labels, check.AdmissionLabel)
	labels[check.RoleLabel] = role
	return metav1.ObjectMeta{Namespace: o.Namespace, Name: name, Labels: labels, Annotations: o.Annotations}
}
