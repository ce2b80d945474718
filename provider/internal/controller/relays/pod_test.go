package relays

import (
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/tunnel"
)

func anchorWith(uid types.UID) metav1.OwnerReference {
	return anchor.Reference(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: east.AnchorName(), UID: uid}})
}

func TestARelayMeetsPodSecurityRestrictedAndHasNoToken(t *testing.T) {
	spec := newPod(east, anchorWith("a"), config.Relay{ImagePullSecrets: []string{"pull"}}, "farnode:1").Spec
	container := spec.Containers[0]
	pod, own := spec.SecurityContext, container.SecurityContext
	for what, holds := range map[string]bool{
		"one container and no volume": len(spec.Containers) == 1 && len(spec.InitContainers)+len(spec.Volumes)+len(container.Ports) == 0,
		"no namespace of its node":    !spec.HostNetwork && !spec.HostPID && !spec.HostIPC,
		"not root":                    *pod.RunAsNonRoot && own.RunAsNonRoot == nil,
		"the image's user":            pod.RunAsUser == nil && own.RunAsUser == nil,
		"seccomp":                     pod.SeccompProfile.Type == corev1.SeccompProfileTypeRuntimeDefault && own.SeccompProfile == nil,
		"no privilege":                own.Privileged == nil && !*own.AllowPrivilegeEscalation,
		"no capability":               slices.Equal(own.Capabilities.Drop, []corev1.Capability{"ALL"}) && len(own.Capabilities.Add) == 0,
		"no token":                    !*spec.AutomountServiceAccountToken,
		"requests and limits":         len(container.Resources.Requests) == 2 && len(container.Resources.Limits) == 2,
		"its pull secret":             slices.Equal(spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "pull"}}),
	} {
		if !holds {
			t.Errorf("a relay must have: %s", what)
		}
	}
}

func TestTheDefaultMemoryLimitCoversAFullTunnel(t *testing.T) {
	container := newPod(east, anchorWith("a"), config.Relay{}, "farnode:1").Spec.Containers[0]
	soft, err := strconv.ParseInt(container.Env[0].Value, 10, 64)
	if err != nil || soft < tunnel.MaxMemory || soft >= container.Resources.Limits.Memory().Value() {
		t.Errorf("%v lies outside of %d and %s", container.Env[0], tunnel.MaxMemory, container.Resources.Limits.Memory())
	}
}

func TestARelayIsOutOfDateOnlyIfItsPodWouldDiffer(t *testing.T) {
	digest := func(anchor types.UID, relay config.Relay, image string) string {
		return newPod(east, anchorWith(anchor), relay, image).Annotations[marks.RelaySpecAnnotation]
	}
	limited := config.Relay{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}}
	for name, c := range map[string]struct {
		digest string
		same   bool
	}{
		"more replicas": {digest("a", config.Relay{Replicas: 3}, "farnode:1"), true},
		"another image": {digest("a", config.Relay{}, "farnode:2"), false},
		"another limit": {digest("a", limited, "farnode:1"), false},
		"a new anchor":  {digest("b", config.Relay{}, "farnode:1"), false},
	} {
		if same := c.digest == digest("a", config.Relay{}, "farnode:1"); same != c.same {
			t.Errorf("%s: the digest is the same: %t", name, same)
		}
	}
}

func TestLabelsAloneMakeNoPodARelay(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want bool
	}{
		"farnode's own":         {func(*corev1.Pod) {}, true},
		"no controller":         {func(p *corev1.Pod) { p.OwnerReferences[0].Controller = nil }, false},
		"an operator's pod":     {func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "Job" }, false},
		"another node's anchor": {func(p *corev1.Pod) { p.OwnerReferences[0].Name = "other" }, false},
		"the copy of a pod":     {func(p *corev1.Pod) { p.Labels = labels.Merge(p.Labels, east.Labels("Pod")) }, false},
	} {
		pod := newPod(east, anchorWith("a"), config.Relay{}, "farnode:1")
		c.edit(pod)
		if got := east.IsRelay(pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
