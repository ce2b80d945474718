package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// The host may run the kind's operator too. The admission policies of controller/policies keep it from the node's jobs.
// This file notices an operator that acted while those were not in force, and keeps its pods from being forwarded as well.

const hostOperatorRemedy = "farnode's admission policies prevent that for new jobs, and farnode doctor says whether they are in place"

func warnOfSecondRun(recorder *events.Recorder, d *kinds.Definition, host events.Object, deed string) {
	recorder.Warn(host, fault.HostOperator,
		fmt.Sprintf("the host's own operator %s this forwarded %s, so it may run twice; %s", deed, d.Resource.Kind, hostOperatorRemedy))
}

// WarnOfHostOperator looks on the host for an object with the name of a remote pod's owner, such as its RayCluster.
// An operator on the host that finds the mirrored status makes one, and may never write a status itself.
func (r *Resources) WarnOfHostOperator(ctx context.Context, host *unstructured.Unstructured, remote *corev1.Pod) {
	c, owner := r.controller, metav1.GetControllerOfNoCopy(remote)
	// A pod of that name on the host is only its shadow.
	if owner == nil || owner.Kind == kinds.PodKind {
		return
	}
	for _, resource := range r.definition.PodOwners {
		if !lineage.Is(*owner, resource) {
			continue
		}
		// An error is the usual answer: most hosts lack even the CRD.
		found, err := c.Host.Metadata.Resource(resource.GVR()).Namespace(host.GetNamespace()).Get(ctx, owner.Name, metav1.GetOptions{})
		if err == nil && metav1.IsControlledBy(found, host) {
			warnOfSecondRun(c.Events, r.definition, host, "has made a "+owner.Kind+" for")
		}
	}
}

// checkHostPod returns a fault if the host's operator made a pod for an object that is forwarded, or is about to be.
func (r *Resources) checkHostPod(ctx context.Context, tracer *lineage.Tracer, pod *corev1.Pod) error {
	c := r.controller
	host, err := r.hostOwnerOf(ctx, tracer, pod)
	if host == nil {
		return err
	}
	switch job := c.kind.reader.ReadHost(host); {
	case c.recordOf(host).Node != "":
		warnOfSecondRun(c.Events, r.definition, host, "has made pods for")
	case job.queuedInParts:
		return nil
	case translate.IsQueued(host):
		// An operator makes no pod for such a job, so the cache has yet to show which flavour it got.
		return fault.Wait(fault.HostError, "the pod belongs to %s %q, which farnode has yet to see admitted", c.kind.name, host.GetName())
	case !mayYetBeTaken(job):
		return nil
	default:
		choice, err := c.Policy.Resource(ctx, r.definition, host)
		if err == nil && choice.Parent != "" {
			return madeForParent("pod", choice.Parent)
		}
		if err != nil || !choice.Wanted || job.staysSplit(choice) {
			return err
		}
	}
	return madeForParent("pod", fmt.Sprintf("%s %q", c.kind.name, host.GetName()))
}

// mayYetBeTaken reports whether farnode would claim an unclaimed job that selects the node.
func mayYetBeTaken(host hostFacts) bool { return !host.staysWithOperator() && !host.ended() }

// hostOwnerOf returns the object of this kind that a host pod's owners lead to, or nil.
func (r *Resources) hostOwnerOf(ctx context.Context, tracer *lineage.Tracer, pod *corev1.Pod) (object, error) {
	c := r.controller
	if !lineage.MayLeadTo(r.definition, pod) {
		return nil, nil
	}
	if c.hosts.State(metav1.NamespaceAll).Pending() {
		return nil, fault.Wait(fault.HostError, "farnode has yet to read the host's %s", c.hostAPI.Resource())
	}
	if c.hosts.Count(pod.Namespace) == 0 {
		return nil, nil
	}
	root, err := tracer.Root(ctx, r.definition, pod)
	if err != nil {
		return nil, fault.Wait(fault.HostError, "farnode cannot tell whether the pod belongs to a forwarded %s: %v", c.kind.name, err)
	}
	if root == nil {
		return nil, nil
	}
	host := c.hosts.Get(types.NamespacedName{Namespace: pod.Namespace, Name: root.Name})
	if host == nil || host.GetUID() != root.UID {
		return nil, nil
	}
	return host, nil
}
