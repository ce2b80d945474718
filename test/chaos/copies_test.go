package chaos

import (
	"encoding/json"
	"fmt"
	"maps"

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
	r.player = p
	r.background.Go(func() { p.Run(r.ctx) })
	r.copies = r.watch(api, func(o *check.Object, gone bool) {
		switch {
		case gone:
			p.Forget(o.UID)
		case o.ID() != "" && o.Free():
			r.expect(show(p, api, o))
		}
	})
}

func show(p *player.Player, api client, o *check.Object) error {
	var s script
	if err := json.Unmarshal([]byte(o.Annotations[scriptAnnotation]), &s); err != nil {
		return fmt.Errorf("the script of %s: %w", o.Name, err)
	}
	var startedAt metav1.Time
	if containers := o.Status.ContainerStatuses; len(containers) > 0 && containers[0].State.Running != nil {
		startedAt = containers[0].State.Running.StartedAt
	}
	p.See(player.Copy{
		Object: o, Resource: resources[o.Kind], Container: container, Script: s.Script,
		Bound: o.Spec.NodeName != "", Running: o.Running(), Ended: o.Ended(),
		ObservedGeneration: o.Status.ObservedGeneration, StartedAt: startedAt,
		Prepare: func() error { return prepare(api, o, s) },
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
	if o.Kind != jobKind || !s.Worker {
		return nil
	}
	// Operators hand an object's labels and annotations down, farnode's marks among them.
	meta := inherited(o, o.Name+"-worker", check.Worker)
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
