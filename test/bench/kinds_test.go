//go:build bench

package bench

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/farnode/farnode/test/sandbox"
)

type object interface {
	metav1.Object
	runtime.Object
}

// kind is what differs between pods and RayJobs.
type kind interface {
	String() string
	resource() schema.GroupVersionResource
	// build returns a workload that selects a virtual node, or none if that is empty.
	build(node string) object
	create(context.Context, *side, object) (object, error)
	patch(ctx context.Context, s *side, o object, how types.PatchType, data string, subresources ...string) (object, error)
	// mirror writes a copy's status on its host object.
	mirror(ctx context.Context, s *side, host, copied object) error
	watch(ctx context.Context, s *side, namespace string, options metav1.ListOptions) (watch.Interface, error)
	// free reports whether an object may run.
	free(object) bool
	succeeded(object) bool
}

// task is shaped like a small task of a workflow engine. A limit on its CPU would slow the floor.
func task(node string) corev1.PodSpec {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "task", Image: sandbox.BusyboxImage, Command: []string{"sh", "-c", "true"},
		Resources: corev1.ResourceRequirements{
			Requests: size, Limits: corev1.ResourceList{corev1.ResourceMemory: size[corev1.ResourceMemory]},
		},
		Env: []corev1.EnvVar{
			{Name: "PROJECT", Value: "forecasts"}, {Name: "DOMAIN", Value: "production"}, {Name: "ATTEMPT", Value: "0"},
			{Name: "INPUTS", Value: "s3://bucket/forecasts/production/inputs.pb"},
			{Name: "OUTPUTS", Value: "s3://bucket/forecasts/production/outputs"},
		},
	}}}
	if node != "" {
		spec.NodeSelector = map[string]string{"farnode.dev/cluster": node}
	}
	return spec
}

type pods struct{}

func (pods) String() string { return "pod" }

func (pods) resource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource("pods")
}

func (pods) build(node string) object { return &corev1.Pod{Spec: task(node)} }

func (pods) create(ctx context.Context, s *side, o object) (object, error) {
	return s.core.CoreV1().Pods(o.GetNamespace()).Create(ctx, o.(*corev1.Pod), metav1.CreateOptions{})
}

func (pods) patch(ctx context.Context, s *side, o object, how types.PatchType, data string, subresources ...string) (object, error) {
	return s.core.CoreV1().Pods(o.GetNamespace()).Patch(ctx, o.GetName(), how, []byte(data), metav1.PatchOptions{}, subresources...)
}

// mirror has no precondition, so the host's scheduler never costs the limit a second try.
func (pods) mirror(ctx context.Context, s *side, host, copied object) error {
	pod := host.(*corev1.Pod)
	pod.ResourceVersion, pod.ManagedFields, pod.Status = "", nil, copied.(*corev1.Pod).Status
	_, err := s.core.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (pods) watch(ctx context.Context, s *side, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	return s.core.CoreV1().Pods(namespace).Watch(ctx, options)
}

func (pods) free(o object) bool { return len(o.(*corev1.Pod).Spec.SchedulingGates) == 0 }

func (pods) succeeded(o object) bool { return o.(*corev1.Pod).Status.Phase == corev1.PodSucceeded }

type rayJobs struct{}

func (rayJobs) String() string { return "RayJob" }

func (rayJobs) resource() schema.GroupVersionResource { return sandbox.RayJob.Resource }

func (rayJobs) build(node string) object {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(new(task(node)))
	if err != nil {
		panic(err)
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": map[string]any{
		"entrypoint": "python job.py", "shutdownAfterJobFinishes": true,
		"rayClusterSpec": map[string]any{"headGroupSpec": map[string]any{"template": map[string]any{"spec": spec}}},
	}}}
}

func (rayJobs) create(ctx context.Context, s *side, o object) (object, error) {
	return s.dynamic.Resource(sandbox.RayJob.Resource).Namespace(o.GetNamespace()).
		Create(ctx, o.(*unstructured.Unstructured), metav1.CreateOptions{})
}

func (rayJobs) patch(ctx context.Context, s *side, o object, how types.PatchType, data string, subresources ...string) (object, error) {
	return s.dynamic.Resource(sandbox.RayJob.Resource).Namespace(o.GetNamespace()).
		Patch(ctx, o.GetName(), how, []byte(data), metav1.PatchOptions{}, subresources...)
}

func (rayJobs) mirror(ctx context.Context, s *side, host, copied object) error {
	job := host.(*unstructured.Unstructured)
	job.Object["status"] = copied.(*unstructured.Unstructured).Object["status"]
	job.SetManagedFields(nil)
	_, err := s.dynamic.Resource(sandbox.RayJob.Resource).Namespace(job.GetNamespace()).UpdateStatus(ctx, job, metav1.UpdateOptions{})
	return err
}

func (rayJobs) watch(ctx context.Context, s *side, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	return s.dynamic.Resource(sandbox.RayJob.Resource).Namespace(namespace).Watch(ctx, options)
}

func (rayJobs) free(o object) bool {
	suspended, _, _ := unstructured.NestedBool(o.(*unstructured.Unstructured).Object, "spec", "suspend")
	return !suspended
}

func (rayJobs) succeeded(o object) bool {
	state, _, _ := unstructured.NestedString(o.(*unstructured.Unstructured).Object, "status", "jobDeploymentStatus")
	return state == "Complete"
}
