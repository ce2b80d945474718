package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Defaults tell what the host's admission gives every pod of a namespace. Callers must not change the answers.
type Defaults interface {
	// Annotations returns those of a host pod's namespace.
	Annotations(host *corev1.Pod) (map[string]string, error)
	// NodeSelector returns the one that the host would give a pod which has none. It fails with
	// a terminal fault if the host would refuse that pod.
	NodeSelector(trial *corev1.Pod) (map[string]string, error)
}

// These annotations of a namespace hold a node selector for its pods, on OpenShift and with the admission plugin PodNodeSelector.
const (
	openShiftSelector = "openshift.io/node-selector"
	pluginSelector    = "scheduler.alpha.kubernetes.io/node-selector"
)

// withoutDefaults takes from a submission what the host gives every pod of its namespace.
// The host is asked only about a pod that can have any of it.
func (r Rules) withoutDefaults(s *submission, host *corev1.Pod) error {
	if host.Annotations[marks.AnyUserAnnotation] == "true" {
		for _, name := range containersWithoutUser(&s.pod.Spec) {
			s.vacancies.addUser(name, standInUser)
		}
	}
	selectsRealNodes := false
	for key := range host.Spec.NodeSelector {
		selectsRealNodes = selectsRealNodes || !marks.Ours(key)
	}
	if r.Defaults == nil || (!selectsRealNodes && !isFromOpenShift(host)) {
		return nil
	}
	namespace, err := r.Defaults.Annotations(host)
	if err != nil {
		return err
	}
	if isFromOpenShift(host) {
		s.dropAllocation(allocationIn(namespace))
	}
	if !selectsRealNodes {
		return nil
	}
	selector, err := r.defaultSelector(host, namespace)
	if fault.IsTerminal(err) {
		s.note("its nodeSelector arrives whole, as farnode cannot tell whether the host has added to it: %v", err)
		return nil
	}
	s.dropSelector(selector)
	return err
}

func (r Rules) defaultSelector(host *corev1.Pod, namespace map[string]string) (map[string]string, error) {
	key := pluginSelector
	if _, has := namespace[key]; !has && isFromOpenShift(host) {
		key = openShiftSelector
	}
	text, has := namespace[key]
	if !has && isFromOpenShift(host) && len(host.Spec.Containers) > 0 {
		// The whole cluster's default then applies, which farnode has no right to read.
		bare := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: host.Spec.Containers[0].Image}}}
		return r.Defaults.NodeSelector(dryRunPod(metav1.ObjectMeta{Namespace: host.Namespace, Name: "farnode-dry-run-" + string(host.UID)}, &bare))
	}
	selector, err := labels.ConvertSelectorToLabelsMap(text)
	// One that sends the namespace to a virtual node was written for the remote. One that cannot be read has added nothing.
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(selector)), marks.Ours) {
		return nil, nil
	}
	return selector, nil
}

func (s *submission) dropSelector(selector map[string]string) {
	dropped := labels.Set{}
	for key, value := range s.pod.Spec.NodeSelector {
		if given, has := selector[key]; has && given == value && !marks.Ours(key) {
			dropped[key] = value
			delete(s.pod.Spec.NodeSelector, key)
		}
	}
	if len(dropped) > 0 {
		s.note("the host's default node selector %s stays on the host", dropped)
	}
}
