package translate

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/marks"
)

// maxShadowAnnotation bounds each annotation that a shadow takes from the remote.
const maxShadowAnnotation = 8 << 10

// triggerPrefixes start the labels and annotations that would make the host inject into a shadow,
// queue it, or read it as part of a pod spec.
var triggerPrefixes = []string{
	"inject-flyte-secrets", "azure.workload.identity/", "eks.amazonaws.com/", "sidecar.istio.io/", "istio.io/", "linkerd.io/",
	"vault.hashicorp.com/", "consul.hashicorp.com/", "dapr.io/", "instrumentation.opentelemetry.io/", "sidecar.opentelemetry.io/",
	"scheduling.k8s.io/", "scheduling.x-k8s.io/", "scheduling.volcano.sh/", "yunikorn.apache.org/", "k8s.v1.cni.cncf.io/",
	"security.istio.io/", "ambient.istio.io/", "kuma.io/", "v1.multus-cni.io/", "vpc.amazonaws.com/", "k8s.ovn.org/",
	"openshift.io/scc", "openshift.io/required-scc", "security.openshift.io/",
	"sparkoperator.k8s.io/launched-by-spark-operator", "alpha.jobset.sigs.k8s.io/",
	"container.apparmor.security.beta.kubernetes.io/", "container.seccomp.security.alpha.kubernetes.io/",
	"seccomp.security.alpha.kubernetes.io/",
}

// Shadow returns the host pod that shows a pod which the remote's operator made for owner.
// It is built from nothing: the remote must not be able to ask the host for anything.
func (r Rules) Shadow(remote *corev1.Pod, namespace string, owner metav1.OwnerReference) *corev1.Pod {
	containers := func(from []corev1.Container) []corev1.Container {
		var shown []corev1.Container
		for _, c := range from {
			ports := slices.Clone(c.Ports)
			for i := range ports {
				ports[i].HostPort, ports[i].HostIP = 0, ""
			}
			shown = append(shown, corev1.Container{
				Name: c.Name, Image: c.Image, Ports: ports, Stdin: c.Stdin, StdinOnce: c.StdinOnce, TTY: c.TTY,
				RestartPolicy: c.RestartPolicy, Resources: zeroResources(), SecurityContext: restrictedContainer(),
			})
		}
		return shown
	}
	owner.Controller, owner.BlockOwnerDeletion = new(true), nil
	shadow := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: remote.Name, Namespace: namespace, OwnerReferences: []metav1.OwnerReference{owner}, Finalizers: []string{marks.ShadowFinalizer},
		},
		Spec: corev1.PodSpec{
			InitContainers: containers(remote.Spec.InitContainers), Containers: containers(remote.Spec.Containers),
			NodeName: r.Config.NodeName, SchedulerName: marks.ShadowScheduler, RestartPolicy: remote.Spec.RestartPolicy,
			Tolerations:     []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			SecurityContext: restrictedPod(), TerminationGracePeriodSeconds: remote.Spec.TerminationGracePeriodSeconds,
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		},
	}
	withoutOwnRestartPolicies(&shadow.Spec)
	shadow.Labels, shadow.Annotations = r.ShadowMetadata(remote)
	return shadow
}

// ShadowMetadata returns the labels and annotations of a remote pod's shadow.
func (r Rules) ShadowMetadata(remote *corev1.Pod) (shownLabels, annotations map[string]string) {
	trigger := func(key string) bool { return isHostKey(key) || hasAnyPrefix(key, triggerPrefixes) }
	shownLabels = without(remote.Labels, trigger)
	for _, text := range r.Config.AdmitOnHost {
		if selector, err := labels.Parse(text); err == nil && selector.Matches(labels.Set(remote.Labels)) {
			requirements, _ := selector.Requirements()
			for _, requirement := range requirements {
				delete(shownLabels, requirement.Key())
			}
		}
	}
	shownLabels[marks.ShadowLabel] = r.Config.NodeName
	// A sidecar would count against the host's quota and never be ready, or get the shadow refused by Pod Security.
	maps.Copy(shownLabels, marks.MeshOptOutLabels())

	annotations = without(remote.Annotations, func(key string) bool {
		return trigger(key) || len(remote.Annotations[key]) > maxShadowAnnotation
	})
	maps.Copy(annotations, marks.MeshOptOutAnnotations())
	annotations[marks.RemoteUIDAnnotation] = string(remote.UID)
	annotations[marks.RemoteNamespaceAnnotation] = remote.Namespace
	resources := map[string]corev1.ResourceRequirements{}
	eachContainer(&remote.Spec, func(c *corev1.Container) { resources[c.Name] = c.Resources })
	if data, err := json.Marshal(resources); err == nil {
		annotations[marks.ResourcesAnnotation] = string(data)
	}
	return shownLabels, annotations
}

// zeroResources satisfy a quota, which refuses a pod that gives none, and keep a LimitRange from adding any.
func zeroResources() corev1.ResourceRequirements {
	zero := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0"), corev1.ResourceMemory: resource.MustParse("0")}
	return corev1.ResourceRequirements{Requests: zero, Limits: zero.DeepCopy()}
}

// withoutResources keeps quotas and the scheduler, which also read the status, from counting a shadow.
func withoutResources(status *corev1.PodStatus) {
	status.Resources, status.AllocatedResources = nil, nil
	for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range list {
			list[i].Resources, list[i].AllocatedResources = nil, nil
		}
	}
}

// restrictedPod and restrictedContainer let a pod that never runs meet any Pod Security level.
func restrictedPod() *corev1.PodSecurityContext {
	return &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func restrictedContainer() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}
