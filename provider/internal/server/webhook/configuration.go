package webhook

import (
	"net"
	"strconv"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	reviewPath = "/mutate"
	// hookTimeout is how long a creation waits for a webhook that is down.
	hookTimeout = 3 * time.Second
	// mutateTimeout leaves time to answer within hookTimeout.
	mutateTimeout = 2 * time.Second
)

// webhooks returns what the MutatingWebhookConfiguration should hold.
func webhooks(o Options, caBundle []byte) []registrationv1.MutatingWebhook {
	client := registrationv1.WebhookClientConfig{
		URL:      new("https://" + net.JoinHostPort(o.Address, strconv.Itoa(o.Port)) + reviewPath),
		CABundle: caBundle,
	}
	var result []registrationv1.MutatingWebhook
	for _, hook := range o.Hooks {
		failurePolicy := registrationv1.Ignore
		if hook.FailClosed {
			failurePolicy = registrationv1.Fail
		}
		result = append(result, registrationv1.MutatingWebhook{
			Name:                    hook.Name + ".farnode.dev",
			ClientConfig:            client,
			Rules:                   hook.rules(),
			NamespaceSelector:       withoutKubeSystem(hook.Namespaces),
			ObjectSelector:          hook.Objects,
			MatchConditions:         hook.conditions(),
			FailurePolicy:           &failurePolicy,
			SideEffects:             new(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(hookTimeout / time.Second)),
			AdmissionReviewVersions: []string{"v1"},
			// A later webhook may be what adds the selector for this node.
			ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy),
		})
	}
	return result
}

func (h Hook) rules() []registrationv1.RuleWithOperations {
	var rules []registrationv1.RuleWithOperations
	for _, resource := range h.Resources {
		rules = append(rules, registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule: registrationv1.Rule{
				APIGroups:   []string{resource.Group},
				APIVersions: []string{resource.Version},
				Resources:   []string{resource.Resource},
				Scope:       new(registrationv1.NamespacedScope),
			},
		})
	}
	return rules
}

func (h Hook) conditions() []registrationv1.MatchCondition {
	if len(h.NamespacePrefixes) == 0 {
		return nil
	}
	var tests []string
	for _, prefix := range h.NamespacePrefixes {
		tests = append(tests, "request.namespace.startsWith("+strconv.Quote(prefix)+")")
	}
	return []registrationv1.MatchCondition{{Name: "namespaces", Expression: strings.Join(tests, " || ")}}
}

func withoutKubeSystem(namespaces *metav1.LabelSelector) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	if namespaces != nil {
		selector = namespaces.DeepCopy()
	}
	selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key:      corev1.LabelMetadataName,
		Operator: metav1.LabelSelectorOpNotIn,
		Values:   []string{metav1.NamespaceSystem},
	})
	return selector
}
