package webhook

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	graceHookName = "outage-grace"
	gracePath     = "/" + graceHookName
)

// graceHook selects the pods that ask for the node and cannot end up on a real one, whose loss they must not wait out.
// The lifecycle raises the toleration of any that the webhook has missed, so this hook never refuses a pod.
// But that later write also raises the pod's generation.
func (m mutator) graceHook(policy *placement.Policy) hook {
	match := policy.SelectingPods()
	match.Condition = translate.TolerationToRaiseCEL(m.tolerations(), m.outageGrace()) + " && " + match.Condition
	return hook{graceHookName, podResource, match}
}

// raiseToleration has a new pod outlast an outage of farnode. It edits the object in place, which keeps a newer host's fields.
func (m mutator) raiseToleration(object map[string]any) error {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod); err != nil {
		return err
	}
	grace := m.outageGrace()
	at, seconds := translate.TolerationToRaise(&pod, m.tolerations(), grace), int64(grace.Seconds())
	if at < 0 {
		return nil
	}
	// The conversion has shown that this is a list of objects.
	tolerations, _, _ := unstructured.NestedFieldNoCopy(object, "spec", "tolerations")
	tolerations.([]any)[at].(map[string]any)["tolerationSeconds"] = seconds
	return unstructured.SetNestedField(object, strconv.FormatInt(seconds, 10), "metadata", "annotations", marks.OutageGraceAnnotation)
}
