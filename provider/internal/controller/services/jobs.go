package services

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// This file is for the Services in front of a job, which select the shadows of an operator's pods.

// selectedShadow returns the first by name of a job's unfinished shadows that a Service selects, or nil.
func (c *Controller) selectedShadow(s *corev1.Service, job metav1.Object) (first *corev1.Pod) {
	for _, pod := range c.options.HostPods.Indexed(shadow.JobKey(job.GetUID())) {
		comesFirst := first == nil || pod.Name < first.Name
		if comesFirst && kinds.PodOutcome(pod) == kinds.Unfinished && selects(s, pod) {
			first = pod
		}
	}
	return first
}

// selectsJob reports whether a Service selects an unfinished pod of one of a place's jobs.
// A shadow has its labels from the remote, which must not be able to ask for a Service that was not meant for the job.
func (c *Controller) selectsJob(s *corev1.Service, p place) bool {
	return c.hasJob(p, func(w Workload) bool { return c.selectedShadow(s, w.Object) != nil && w.foreignLabel(s) == "" })
}

func (w Workload) foreignLabel(s *corev1.Service) string {
	return w.Definition.ForeignLabel(w.Object.(*unstructured.Unstructured), s.Spec.Selector)
}

// copyOf translates a Service. One that selects by a job's label leads to the job, if it selects no plain pod.
func (c *Controller) copyOf(s *corev1.Service, p place) *corev1.Service {
	rules := c.rulesIn(p)
	if rules.SelectedJobLabel(s) != "" && !selectsAny(s, c.podsIn(p)) {
		return rules.ServiceOfJobs(s)
	}
	return rules.Service(s)
}

// tellOfMissedJobs warns of each job whose shadows a Service selects, and whose pods its copy does not lead to.
func (c *Controller) tellOfMissedJobs(s *corev1.Service, p place) {
	if !isCopyable(s) || isExternal(s) {
		return
	}
	for w := range c.jobsIn(p, everyJob) {
		if pod := c.selectedShadow(s, w.Object); pod != nil {
			if why := c.whyMissed(s, p, w, pod); why != "" {
				c.options.Events.Warn(s, "NotReachable", fmt.Sprintf("on remote %q it does not lead to the pods of %s %q: %s",
					c.options.Remote.Name, w.kind(), w.Object.GetName(), why))
			}
		}
	}
}

func (c *Controller) whyMissed(s *corev1.Service, p place, w Workload, pod *corev1.Pod) string {
	if key := w.foreignLabel(s); key != "" {
		return fmt.Sprintf("only the remote says that they have the label %s; select by a label of the job's pod template", key)
	}
	if key := c.rulesIn(p).SelectedJobLabel(s); key != "" && selectsAny(s, c.podsIn(p)) {
		return fmt.Sprintf("it selects plain pods too, which in a shared namespace differ in the label %s; select by another", key)
	}
	pair, found := c.options.Index.ByHost(cluster.Key(pod), pod.UID)
	if found && !c.options.Rules().Owner.PodLabels(p.host).AsSelector().Matches(labels.Set(pair.Remote.Labels)) {
		return "they lack farnode's labels, since an older release sent the job, or its kind has no place for them"
	}
	return ""
}
