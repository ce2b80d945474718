package relays

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

// newPod returns a relay with no name yet. It meets Pod Security restricted, and takes its user from the image,
// since OpenShift refuses one that it has not picked itself. It opts out of meshes, whose proxy would hide the source of every connection.
func newPod(owner marks.Owner, anchor metav1.OwnerReference, relay config.Relay, image string) *corev1.Pod {
	selector, resources := owner.RelaySelector(anchor.UID), relay.Resources()
	spec := corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "relay", Image: image, Command: []string{"/farnode", "relay"}, Resources: resources,
			Env: []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: strconv.FormatInt(resources.Limits.Memory().Value()/4*3, 10)}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(tunnel.HealthPort)}},
				PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 1,
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(10)),
		NodeSelector: relay.NodeSelector, Tolerations: relay.Tolerations,
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight:          100,
				PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(selector)},
			}},
		}},
	}
	for _, name := range relay.ImagePullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	data, _ := json.Marshal(spec) // A pod spec always encodes.
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			OwnerReferences: []metav1.OwnerReference{anchor},
			Labels:          labels.Merge(marks.MeshOptOutLabels(), selector),
			Annotations: labels.Merge(marks.MeshOptOutAnnotations(), labels.Set{
				marks.RelaySpecAnnotation:   marks.Digest(16, string(data)),
				marks.HostClusterAnnotation: string(owner.Host), marks.NodeAnnotation: owner.Node,
				// farnode replaces it, though the autoscaler cannot tell that from its controller.
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
			}),
		},
		Spec: spec,
	}
}

// hasForeignImage reports whether somebody has changed a relay's image since it was made. A webhook that leads it to a mirror has not.
func hasForeignImage(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Collect(marks.WritersOf(pod, "", "image")), func(writer string) bool { return writer != marks.Manager })
}

// isReady reports whether the remote sends connections to a relay.
func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && kinds.IsPodReady(pod)
}

func isRunning(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name == "relay" && s.State.Running != nil
	})
}
