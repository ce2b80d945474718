package standin

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A part is an object that the operator makes for a job.
type part struct {
	kind        schema.GroupVersionKind
	name, owner string
	labels      labels.Set
	spec        any
}

func runnerName(job *unstructured.Unstructured) string { return job.GetName() + "-runner" }

// partsOf lists owners before what they own. An owner is given by its kind.
func partsOf(job *unstructured.Unstructured) []part {
	name := job.GetName()
	field := func(path string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(job.Object, strings.Split(path, ".")...)
		return value
	}
	// The operator hands all of a job's labels down, farnode's included.
	common := labels.Merge(job.GetLabels(), labels.Set{"dask.org/cluster-name": name})
	component := func(role string) labels.Set { return labels.Merge(common, labels.Set{"dask.org/component": role}) }
	deployment := func(name, owner, role string) part {
		set := component(role)
		return part{appsv1.SchemeGroupVersion.WithKind("Deployment"), name, owner, set, map[string]any{
			"selector": map[string]any{"matchLabels": set},
			"template": map[string]any{
				"metadata": map[string]any{"labels": set, "annotations": job.GetAnnotations()},
				"spec":     field("spec.cluster.spec." + role + ".spec"),
			},
		}}
	}
	parts := []part{
		{dask.WithKind("DaskCluster"), name, "DaskJob", common, field("spec.cluster.spec")},
		{corev1.SchemeGroupVersion.WithKind("Pod"), runnerName(job), "DaskJob", component("job-runner"), field("spec.job.spec")},
		deployment(name+"-scheduler", "DaskCluster", "scheduler"),
		{
			dask.WithKind("DaskWorkerGroup"), name + "-default", "DaskCluster", component("workergroup"),
			map[string]any{"cluster": name, "worker": field("spec.cluster.spec.worker")},
		},
	}
	workers, set := field("spec.cluster.spec.worker.replicas").(int64)
	if !set {
		workers = 1
	}
	for i := range workers {
		parts = append(parts, deployment(fmt.Sprintf("%s-default-worker-%d", name, i), "DaskWorkerGroup", "worker"))
	}
	return parts
}

func (o daskOperator) createParts(ctx context.Context, job *unstructured.Unstructured) (err error) {
	made := map[string]*unstructured.Unstructured{"DaskJob": job}
	for _, p := range partsOf(job) {
		object, owner := &unstructured.Unstructured{Object: map[string]any{"spec": p.spec}}, made[p.owner]
		object.SetGroupVersionKind(p.kind)
		object.SetName(p.name)
		object.SetLabels(p.labels)
		object.SetAnnotations(job.GetAnnotations())
		object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		client := o.cluster.Dynamic.Resource(p.kind.GroupVersion().WithResource(strings.ToLower(p.kind.Kind) + "s")).Namespace(o.namespace)
		made[p.kind.Kind], err = client.Apply(ctx, p.name, object, metav1.ApplyOptions{FieldManager: "dask"})
		if err != nil {
			return err
		}
	}
	return nil
}
