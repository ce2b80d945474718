package node

import (
	"cmp"
	"maps"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/version"
)

// kubeletVersion is the version of Kubernetes whose kubelet farnode behaves like. Tools parse it as a version.
const kubeletVersion = "v1.34.0-farnode"

// observed is all that the Node object depends on.
type observed struct {
	config   *config.Config
	capacity placement.Capacity
	// unreachable is why the remote cannot be used.
	unreachable error
	// fingerprint is that of the remote's kubeconfig.
	fingerprint string
	// apiProblem is why the kubelet API cannot serve.
	apiProblem string
	network    NetworkState
	now        time.Time
}

// desired returns the Node as it should be. Conditions keep their times from last, which may be nil,
// so the outage grace runs on across a restart.
func (o observed) desired(last *corev1.Node) *corev1.Node {
	c := o.config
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
		Spec: corev1.NodeSpec{Taints: ownTaints(o.unreachable == nil)},
		Status: corev1.NodeStatus{
			Capacity:        o.capacity.Total,
			Allocatable:     o.capacity.Allocatable,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: c.KubeletAPI.Address}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(c.KubeletAPI.Port)}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:          kubeletVersion,
				ContainerRuntimeVersion: "farnode://" + version.String(),
				OperatingSystem:         "linux",
				Architecture:            runtime.GOARCH,
			},
			Conditions: o.conditions(last),
		},
	}
	maps.Copy(node.Labels, translate.LabelsOf(c))
	if fingerprint := o.fingerprintToRecord(last); fingerprint != "" {
		node.Annotations[marks.RemoteAnnotation] = fingerprint
	}
	return node
}

// fingerprintToRecord vouches only for a remote that answers. Any other has not been shown to be the cluster
// that holds the node's work.
func (o observed) fingerprintToRecord(last *corev1.Node) string {
	switch {
	case o.unreachable == nil:
		return o.fingerprint
	case last == nil:
		return guard.UnverifiedPrefix + o.fingerprint
	default:
		return last.Annotations[marks.RemoteAnnotation]
	}
}

func (o observed) conditions(last *corev1.Node) []corev1.NodeCondition {
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) corev1.NodeCondition {
		since := metav1.NewTime(o.now.Truncate(time.Second))
		if old := placement.NodeCondition(last, kind); old.Status == status {
			since = old.LastTransitionTime
		}
		message = fault.Clip(message, fault.MaxMessage)
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: since}
	}
	ready := condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "farnode is running")
	reachable := condition(marks.RemoteReachable, corev1.ConditionTrue, reasonOf(nil), "the remote's API server answers")
	if o.unreachable != nil {
		reachable = condition(marks.RemoteReachable, corev1.ConditionFalse, reasonOf(o.unreachable), o.unreachable.Error())
		if grace := o.config.OutageGrace.Duration; o.now.Sub(reachable.LastTransitionTime.Time) >= grace {
			message := "the remote has been out of reach for longer than the outage grace of " + grace.String()
			ready = condition(corev1.NodeReady, corev1.ConditionFalse, string(fault.RemoteUnreachable), message)
		}
	}
	api := condition(marks.KubeletAPIReady, corev1.ConditionTrue, "Serving", "logs and exec are served")
	if o.apiProblem != "" {
		api = condition(marks.KubeletAPIReady, corev1.ConditionFalse, "NeedsAttention", o.apiProblem)
	}
	conditions := []corev1.NodeCondition{
		ready, reachable, api,
		// The host marks these Unknown while farnode is down, and only farnode can clear that.
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "NotApplicable", ""),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "NotApplicable", ""),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse, "NotApplicable", ""),
		condition(corev1.NodeNetworkUnavailable, corev1.ConditionFalse, "NotApplicable", ""),
	}
	switch old := placement.NodeCondition(last, marks.NetworkReady); {
	case !o.network.Enabled:
		return conditions
	case !o.network.Known && old.Status != "":
		return append(conditions, old)
	case !o.network.Known || o.network.Problem != "":
		problem := cmp.Or(o.network.Problem, "farnode has yet to read the relays")
		return append(conditions, condition(marks.NetworkReady, corev1.ConditionFalse, string(fault.RelayNotReady), problem))
	default:
		return append(conditions, condition(marks.NetworkReady, corev1.ConditionTrue, "Connected", "each remote namespace in use has a relay"))
	}
}

// isUpToDate reports whether the host's Node has the desired status, labels and annotations. It may have others too.
func isUpToDate(actual, desired *corev1.Node) bool {
	for _, condition := range desired.Status.Conditions {
		if !sameState(placement.NodeCondition(actual, condition.Type), condition) {
			return false
		}
	}
	// This is the only condition that can go.
	if !sameState(placement.NodeCondition(actual, marks.NetworkReady), placement.NodeCondition(desired, marks.NetworkReady)) {
		return false
	}
	same := equality.Semantic.DeepEqual
	have, want := actual.Status, desired.Status
	sameCapacity := same(have.Capacity, want.Capacity) && same(have.Allocatable, want.Allocatable)
	sameAddress := same(have.Addresses, want.Addresses) && have.DaemonEndpoints == want.DaemonEndpoints
	hasMetadata := includes(actual.Labels, desired.Labels) && includes(actual.Annotations, desired.Annotations)
	return sameCapacity && sameAddress && hasMetadata
}

// sameState compares two conditions without their times.
func sameState(a, b corev1.NodeCondition) bool {
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

func includes(all, some map[string]string) bool { return maps.Equal(all, labels.Merge(all, some)) }
