package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// IDLabel is on each workload, and so on its copies. Its value is the host's name, a dot, and
	// something that no other object of that host has had.
	IDLabel = "chaos.test/id"

	// ReplacesLabel is on a pod that was made when another had ended or gone, and holds that one's IDLabel.
	ReplacesLabel = "chaos.test/replaces"
	// AdmissionLabel is on a workload whose copies the remote's admission acts on, and holds an Admission.
	AdmissionLabel = "chaos.test/admission"

	// PoolLabel is on a workload that selects the pool.
	PoolLabel = "chaos.test/pool"
	// ErasedLabel is on a workload whose record the user has erased.
	ErasedLabel = "chaos.test/erased"

	// RoleLabel is on what is no workload: Foreign or Worker.
	RoleLabel = "chaos.test/role"
	// Foreign objects have nothing to do with farnode, and must stay as they were made.
	Foreign = "foreign"
	// Worker pods are the remote operator's. On a host they are shadows.
	Worker = "worker"

	// Remote is the name of the cluster that is no host.
	Remote = "remote"
)

// Object is one version of a Pod, TFJob, Secret or ConfigMap. A TFJob's conditions have the shape of a pod's.
type Object struct {
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec             `json:"spec"`
	Status            corev1.PodStatus `json:"status"`
}

// Spec is that of a pod, with the one field of a TFJob's that the run reads.
type Spec struct {
	corev1.PodSpec `json:",inline"`
	RunPolicy      struct {
		Suspend bool `json:"suspend"`
	} `json:"runPolicy"`
}

// State holds the objects of each cluster, by its name.
type State map[string][]*Object

// Outcome is how a workload ended. It is empty until then.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "Succeeded"
	Failed    Outcome = "Failed"
	Lost      Outcome = "Lost"
	Refused   Outcome = "Refused"
)

// End is all that must arrive of a result.
type End struct {
	Outcome  Outcome
	ExitCode int32
	Message  string
}

// ID returns the workload's IDLabel, or nothing for any other object.
func (o *Object) ID() string { return o.Labels[IDLabel] }

// Host returns the host that a workload, or the source of a copy, was made on.
func (o *Object) Host() string {
	host, _, _ := strings.Cut(o.ID(), ".")
	return host
}

// Free reports whether nothing keeps a copy from running.
func (o *Object) Free() bool { return len(o.Spec.SchedulingGates) == 0 }

// Deleting reports whether the object has been asked to go.
func (o *Object) Deleting() bool { return o.DeletionTimestamp != nil }

// Running reports whether the status says so.
func (o *Object) Running() bool {
	return o.Status.Phase == corev1.PodRunning || o.condition("Running") != nil
}

// Ended reports whether the status has an outcome.
func (o *Object) Ended() bool { return o.End().Outcome != "" }

// End returns the result that the status shows.
func (o *Object) End() End {
	if o.Kind == "Pod" {
		return o.podEnd()
	}
	if c := o.condition("Failed"); c != nil && c.Reason == "Lost" {
		return End{Outcome: Lost}
	} else if c != nil && isRefusal(c.Reason) {
		return End{Outcome: Refused}
	}
	for _, outcome := range []Outcome{Failed, Succeeded} {
		if c := o.condition(corev1.PodConditionType(outcome)); c != nil {
			return End{Outcome: outcome, Message: c.Message}
		}
	}
	return End{}
}

func (o *Object) podEnd() End {
	status := o.Status
	outcome := Outcome(status.Phase)
	disrupted := status.Reason == "NodeShutdown" && o.cause() != ""
	switch {
	case outcome != Succeeded && outcome != Failed:
		return End{}
	case outcome == Failed && isRefusal(status.Reason):
		return End{Outcome: Refused}
	case outcome == Failed && disrupted:
		outcome = Lost
	}
	if len(status.ContainerStatuses) == 0 || status.ContainerStatuses[0].State.Terminated == nil {
		return End{Outcome: outcome, Message: status.Message}
	}
	container := status.ContainerStatuses[0].State.Terminated
	return End{outcome, container.ExitCode, container.Message}
}

func isRefusal(reason string) bool { return reason == "Refused" || reason == "RemoteRefused" }

// cause returns the reason for which a pod was disrupted, or nothing.
func (o *Object) cause() string {
	if c := o.condition(corev1.DisruptionTarget); c != nil {
		return c.Reason
	}
	return ""
}

// hasNoGrace reports whether the object has been asked to go at once.
func (o *Object) hasNoGrace() bool {
	return o.DeletionGracePeriodSeconds != nil && *o.DeletionGracePeriodSeconds == 0
}

// condition returns nil unless the condition is true.
func (o *Object) condition(kind corev1.PodConditionType) *corev1.PodCondition {
	at := slices.IndexFunc(o.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
	if at < 0 {
		return nil
	}
	return &o.Status.Conditions[at]
}

func (o *Object) String() string {
	text := fmt.Sprintf("%.8s@%s %s", o.UID, o.ResourceVersion, o.ID())
	note := func(holds bool, word string) {
		if holds {
			text += " " + word
		}
	}
	note(o.Pooled(), "pooled")
	note(!o.Free(), "gated")
	note(o.Suspended(), "suspended")
	note(o.Spec.NodeName != "", "on "+o.Spec.NodeName)
	note(len(o.Finalizers) > 0, "held")
	note(o.Deleting(), "deleting")
	note(o.hasNoGrace(), "at once")
	note(o.Running(), "running")
	note(o.Ended(), fmt.Sprint(o.End()))
	note(o.Status.Reason != "", o.Status.Reason)
	return text
}
