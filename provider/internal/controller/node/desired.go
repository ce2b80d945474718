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
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/version"
)

// noMachineLabels tell the host's controllers that there is no machine here.
var noMachineLabels = labels.Set{
	corev1.LabelNodeExcludeBalancers: "true",
	// The host stops evicting when all its nodes fail at once. A virtual node that stays Ready would switch that guard off.
	"node.kubernetes.io/exclude-disruption": "true",
	// These clouds would delete a Node with no machine as soon as it is not Ready, and its pods would follow.
	"kubernetes.azure.com/managed":         "false",
	"components.gke.io/gke-unmanaged-node": "true",
}

// observed is all that the Node object depends on.
type observed struct {
	config   *config.Config
	capacity placement.Capacity
	host     hostTraits
	cordon   Cordon
	// unreachable is why the remote cannot be used.
	unreachable error
	// fingerprint is that of the remote's kubeconfig.
	fingerprint string
	// apiProblem is why the kubelet API cannot serve.
	apiProblem string
	// exportProblem is why logs are not being exported.
	exportProblem string
	// keepProblem is why they are not being kept.
	keepProblem string
	// watchProblem says that a watch on the host has just been silent.
	watchProblem string
	network      NetworkState
	member       string
	offer        untaken.Offer
	namespaces   namespaces.Report
	now          time.Time
}

// desired returns the Node as it should be. Conditions keep their times from last, which may be nil,
// so the outage grace runs on across a restart.
func (o observed) desired(last *corev1.Node) *corev1.Node {
	c := o.config
	shown, withheld := placement.PublishLabels(translate.LabelsOf(c))
	offer := o.capacity.Publish()
	address := corev1.NodeAddress{Type: cmp.Or(c.KubeletAPI.AddressType, o.host.addressType()), Address: c.KubeletAPI.Address}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   c.NodeName,
			Labels: labels.Merge(noMachineLabels, shown),
			Annotations: map[string]string{
				marks.LabelsAnnotation:                                 withheld.String(),
				marks.AllocatableAnnotation:                            offer.Annotation,
				marks.ServesAnnotation:                                 o.offer.Annotation(),
				marks.DeletedNamespacesAnnotation:                      o.namespaces.Annotation,
				"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
				"k8s.io/cluster-autoscaler-enabled":                    "false",
			},
		},
		Spec: corev1.NodeSpec{
			ProviderID:    o.host.providerID(c.NodeName),
			Unschedulable: o.cordon.Unschedulable,
			Taints:        append(ownTaints(o.unreachable == nil), o.cordon.Taints...),
		},
		Status: corev1.NodeStatus{
			Capacity:        offer.Capacity,
			Allocatable:     offer.Allocatable,
			Addresses:       []corev1.NodeAddress{address},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(c.KubeletAPI.Port)}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:          o.host.kubeletVersion(),
				ContainerRuntimeVersion: "farnode://" + version.String(),
				OperatingSystem:         "linux",
				Architecture:            runtime.GOARCH,
			},
			Conditions: o.conditions(last),
		},
	}
	if c.Pool != "" {
		node.Annotations[marks.MemberAnnotation] = o.member
	}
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
		// NetworkUnavailable is left to the route controllers and network plugins, which would each write it back.
	}
	if o.watchProblem != "" {
		conditions = append(conditions, condition(marks.HostWatchesCurrent, corev1.ConditionFalse, reasonOf(errSilentWatch), o.watchProblem))
	}
	conditions = append(conditions, o.troubles(condition)...)
	if o.keepProblem != "" {
		conditions = append(conditions, condition(marks.LogsKept, corev1.ConditionFalse, "NeedsAttention", o.keepProblem))
	}
	if o.config.Logs.Export.Endpoint != "" {
		export := condition(marks.LogExportReady, corev1.ConditionTrue, "Exporting", "the receiver of logs answers")
		if o.exportProblem != "" {
			export = condition(marks.LogExportReady, corev1.ConditionFalse, "NeedsAttention", o.exportProblem)
		}
		conditions = append(conditions, export)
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

// withOwnSpec returns the host's Node with farnode's own part of what a write of its status cannot change, or nil if it has that.
func withOwnSpec(actual, desired *corev1.Node) *corev1.Node {
	next := actual.DeepCopy()
	if taints, changed := replaceOwnTaints(actual.Spec.Taints, desired.Spec.Taints); changed {
		next.Spec.Taints = taints
	}
	next.Spec.ProviderID = cmp.Or(actual.Spec.ProviderID, desired.Spec.ProviderID)
	for key := range placement.WithheldLabels(desired) {
		delete(next.Labels, key)
	}
	if len(next.Labels) == len(actual.Labels) && equality.Semantic.DeepEqual(next.Spec, actual.Spec) {
		return nil
	}
	return next
}

// removableConditions are the only ones that can go.
var removableConditions = []corev1.NodeConditionType{
	marks.KindsWatched, marks.RemoteNamespaceReady, marks.NetworkReady, marks.LogExportReady, marks.LogsKept, marks.HostWatchesCurrent,
}

// isUpToDate reports whether the host's Node has the desired status, labels and annotations. It may have others too.
func isUpToDate(actual, desired *corev1.Node) bool {
	for _, condition := range desired.Status.Conditions {
		if !sameState(placement.NodeCondition(actual, condition.Type), condition) {
			return false
		}
	}
	for _, kind := range removableConditions {
		if !sameState(placement.NodeCondition(actual, kind), placement.NodeCondition(desired, kind)) {
			return false
		}
	}
	same := equality.Semantic.DeepEqual
	have, want := actual.Status, desired.Status
	sameCapacity := same(have.Capacity, want.Capacity) && same(have.Allocatable, want.Allocatable)
	sameAddress := same(have.Addresses, want.Addresses) && have.DaemonEndpoints == want.DaemonEndpoints
	hasMetadata := includes(actual.Labels, desired.Labels) && includes(actual.Annotations, desired.Annotations)
	sameVersion := have.NodeInfo.KubeletVersion == want.NodeInfo.KubeletVersion
	return sameCapacity && sameAddress && sameVersion && hasMetadata
}

// sameState compares two conditions without their times.
func sameState(a, b corev1.NodeCondition) bool {
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

func includes(all, some map[string]string) bool { return maps.Equal(all, labels.Merge(all, some)) }
