package node

import (
	"maps"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/version"
)

// kubeletVersion is the release whose kubelet farnode behaves like. Tools parse it as a version.
const kubeletVersion = "v1.34.0-farnode"

// situation is all that the Node object depends on.
type situation struct {
	config   *config.Config
	capacity placement.Capacity
	// unreachable is why the remote cannot be used.
	unreachable error
	fingerprint string
	// apiProblem is why the kubelet API cannot serve.
	apiProblem string
	now        time.Time
}

// object returns the Node as it should be. Conditions keep their times from last, which may be nil,
// so the outage grace runs on across a restart.
func (s situation) object(last *corev1.Node) *corev1.Node {
	c := s.config
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: c.NodeName,
			Labels: map[string]string{
				corev1.LabelOSStable: "linux",
				// There is no machine here for a cloud's load balancer to send traffic to.
				corev1.LabelNodeExcludeBalancers: "true",
				// Azure would delete a node with no machine as soon as it is not ready, and its pods would follow.
				"kubernetes.azure.com/managed": "false",
			},
			Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
		},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: marks.ProviderTaint, Value: marks.ProviderValue, Effect: corev1.TaintEffectNoSchedule}}},
		Status: corev1.NodeStatus{
			Capacity: s.capacity.Total, Allocatable: s.capacity.Allocatable,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: c.KubeletAPI.Address}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(c.KubeletAPI.Port)}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: kubeletVersion, ContainerRuntimeVersion: "farnode://" + version.String(),
				OperatingSystem: "linux", Architecture: runtime.GOARCH,
			},
			Conditions: s.conditions(last),
		},
	}
	maps.Copy(node.Labels, translate.LabelsOf(c))
	if s.fingerprint != "" {
		node.Annotations[marks.RemoteAnnotation] = s.fingerprint
	}
	if s.unreachable != nil {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: marks.UnreachableTaint, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func (s situation) conditions(last *corev1.Node) []corev1.NodeCondition {
	state := func(kind corev1.NodeConditionType, holds bool, reason, message string) corev1.NodeCondition {
		c := corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: fault.Clip(message, fault.MaxMessage),
			LastTransitionTime: metav1.NewTime(s.now.Truncate(time.Second)),
		}
		if holds {
			c.Status = corev1.ConditionTrue
		}
		if old := placement.NodeCondition(last, kind); old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		return c
	}
	ready := state(corev1.NodeReady, true, "KubeletReady", "farnode is running")
	reachable := state(marks.RemoteReachable, true, reasonOf(nil), "the remote's API server answers")
	if s.unreachable != nil {
		reachable = state(marks.RemoteReachable, false, reasonOf(s.unreachable), s.unreachable.Error())
		if grace := s.config.OutageGrace.Duration; s.now.Sub(reachable.LastTransitionTime.Time) >= grace {
			ready = state(corev1.NodeReady, false, string(fault.RemoteUnreachable), "the remote has been out of reach for longer than the outage grace of "+grace.String())
		}
	}
	api := state(marks.KubeletAPIReady, true, "Serving", "logs and exec are served")
	if s.apiProblem != "" {
		api = state(marks.KubeletAPIReady, false, "NeedsAttention", s.apiProblem)
	}
	return []corev1.NodeCondition{
		ready, reachable, api,
		// The host marks these Unknown while farnode is down, and only farnode can clear that.
		state(corev1.NodeMemoryPressure, false, "NotApplicable", ""),
		state(corev1.NodeDiskPressure, false, "NotApplicable", ""),
		state(corev1.NodePIDPressure, false, "NotApplicable", ""),
		state(corev1.NodeNetworkUnavailable, false, "NotApplicable", ""),
	}
}

func isOwnTaint(t corev1.Taint) bool {
	return t.Key == marks.ProviderTaint || t.Key == marks.UnreachableTaint
}
