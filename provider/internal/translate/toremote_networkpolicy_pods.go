package translate

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// anyValue stands, in Definition.OperatorConnectsTo, for a value that the operator picks.
const anyValue = "*"

// markPods says whose an operator's pods are, for affinity and for the twins of NetworkPolicies.
// Every job gets them, since a policy may be made while it runs.
func (r Rules) markPods(d *kinds.Definition, copied map[string]any, hostNamespace string) {
	mark := func(object map[string]any, path ...string) {
		for _, field := range path {
			object = childMap(object, field)
		}
		for key, value := range r.Owner.PodLabels(hostNamespace) {
			object[key] = value
		}
	}
	for _, pod := range d.Pods {
		inheritsLabels := slices.ContainsFunc(pod.Labels, func(path kinds.Path) bool { return path.String() == "metadata.labels" })
		if inheritsLabels || len(podSpecs(pod, copied)) == 0 {
			continue
		}
		for _, place := range pod.Template.Find(copied) {
			if template, ok := place.Value.(map[string]any); ok {
				mark(template, "metadata", "labels")
			}
		}
		if at := slices.IndexFunc(pod.Labels, func(path kinds.Path) bool { return path.Fields() != nil }); at >= 0 && pod.Template.IsZero() {
			mark(copied, pod.Labels[at].Fields()...)
		}
	}
}

// podLabels are those of one pod, or of the pods of one template, as the host has them and as the remote does.
type podLabels struct {
	host, copied labels.Set
	// operated says that an operator may add others.
	operated bool
	// needs is what the job would have to have for farnode to label these pods, if that is known.
	needs string
}

// unlabelledPods are those that a copy says nothing about. They have no label that farnode knows of.
func unlabelledPods(d *kinds.Definition, copied map[string]any) (all []podLabels) {
	if d.HasRuntime() && len(d.Overrides(copied)) == 0 {
		all = append(all, podLabels{operated: true})
	}
	for _, name := range d.DoubtedPods(copied) {
		all = append(all, podLabels{operated: true, needs: "an override of " + name + ", which its runtime may have"})
	}
	for _, template := range d.UnwrittenPods(copied) {
		all = append(all, podLabels{operated: true, needs: template.String()})
	}
	return all
}

func podLabelsOf(d *kinds.Definition, host, copied metav1.Object) (all []podLabels) {
	hostJob, isJob := host.(*unstructured.Unstructured)
	copiedJob, _ := copied.(*unstructured.Unstructured)
	if !isJob {
		return []podLabels{{host: host.GetLabels(), copied: copied.GetLabels()}}
	}
	hostJob = likeCopy(d, hostJob, copiedJob)
	all = unlabelledPods(d, copiedJob.Object)
	for _, pod := range d.Pods {
		count := func(job *unstructured.Unstructured) int {
			if pod.Container != "" {
				return 1
			}
			return len(podSpecs(pod, job.Object))
		}
		for nth := range count(copiedJob) {
			p := podLabels{copied: podMetadata(pod, copiedJob.Object, nth).Labels, operated: true}
			// The host has nothing to say of a template that only the copy has.
			p.host = without(p.copied, isHostKey)
			if nth < count(hostJob) {
				p.host = podMetadata(pod, hostJob.Object, nth).Labels
			}
			all = append(all, p)
		}
	}
	return all
}

// mayMatch reports, for each cluster, whether a selector takes in the pods there, given the labels that an operator may add.
func (r Rules) mayMatch(selector *metav1.LabelSelector, p podLabels) (onHost, onRemote bool) {
	mayMatch := func(selector *metav1.LabelSelector, set labels.Set) bool {
		return !slices.ContainsFunc(requirementsOf(selector), func(requirement labels.Requirement) bool {
			key := requirement.Key()
			isKnown := !p.operated || p.host.Has(key) || p.copied.Has(key) || isHostKey(key)
			return isKnown && !requirement.Matches(set)
		})
	}
	return mayMatch(selector, p.host), mayMatch(r.forCopiedLabels(selector), p.copied)
}

// CheckPolicies says why the twins of a namespace's policies would not treat a workload's pods as the policies do.
// d is nil for a pod.
func (r Rules) CheckPolicies(policies []*networkingv1.NetworkPolicy, d *kinds.Definition, host, copied metav1.Object) error {
	r = r.In(copied.GetNamespace())
	for _, pods := range podLabelsOf(d, host, copied) {
		for _, policy := range policies {
			if why := r.obstacle(policy, d, pods); why != "" {
				return r.PolicyFault(policy.Name, why)
			}
		}
	}
	return nil
}

// PolicyFault is what a workload is told when a policy's twin does not hold for it.
func (r Rules) PolicyFault(policy, why string) error {
	return fault.Wait(fault.NoNetworkPolicy, "NetworkPolicy %q does not hold on remote %q: %s; "+
		"networkPolicies.ignore in farnode's config lets work run without the host's policies", policy, r.Config.NodeName, why)
}

func (r Rules) obstacle(policy *networkingv1.NetworkPolicy, d *kinds.Definition, pods podLabels) string {
	onHost, onRemote := r.mayMatch(&policy.Spec.PodSelector, pods)
	switch {
	case !HasTwin(policy) && onHost:
		return "it selects by the label " + hostKeyIn(&policy.Spec.PodSelector) + ", which stays on the host, so select by another"
	case !HasTwin(policy):
		return ""
	case onHost != onRemote || r.becomesPeer(policy, pods):
		return "it selects by a label that is different on the copy, as when an overlay or a plugin changes it"
	case onHost && pods.needs != "":
		return "some of the job's pods lack farnode's labels, since it does not have " + pods.needs
	case onHost && !r.Owner.PodLabels(policy.Namespace).AsSelector().Matches(pods.copied):
		return "the job's pods lack farnode's labels, since an older release sent it, or its kind definition has no place for them"
	case len(r.Config.NetworkPolicies.Operators) == 0 && shutsOperatorOut(policy, d, pods):
		return "it would keep the remote's operator from the job's pods, so name that operator in networkPolicies.operators in farnode's config"
	default:
		return ""
	}
}

// becomesPeer reports whether a twin would let the pods through where the policy does not.
func (r Rules) becomesPeer(policy *networkingv1.NetworkPolicy, pods podLabels) bool {
	var peers []policyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	return slices.ContainsFunc(peers, func(peer policyPeer) bool {
		onHost, onRemote := r.mayMatch(peer.PodSelector, pods)
		return onRemote && !onHost && hostKeyIn(peer.PodSelector) == ""
	})
}

// CutsOffOperator reports whether a policy's twin would keep the remote's operator from the pods of a host job.
func (r Rules) CutsOffOperator(policy *networkingv1.NetworkPolicy, d *kinds.Definition, job *unstructured.Unstructured) bool {
	isShutOut := func(pods podLabels) bool { return shutsOperatorOut(policy, d, pods) }
	return len(r.Config.NetworkPolicies.Operators) == 0 && slices.ContainsFunc(podLabelsOf(d, job, job), isShutOut)
}

// shutsOperatorOut reports whether a twin would isolate a pod that the operator must reach, so that the job would never end.
func shutsOperatorOut(policy *networkingv1.NetworkPolicy, d *kinds.Definition, pods podLabels) bool {
	if d == nil || len(d.OperatorConnectsTo) == 0 {
		return false
	}
	admitsAll := slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return len(rule.From) == 0 && len(rule.Ports) == 0
	})
	set := labels.Merge(d.OperatorConnectsTo, pods.copied)
	passesOver := slices.ContainsFunc(requirementsOf(&policy.Spec.PodSelector), func(r labels.Requirement) bool {
		return set[r.Key()] != anyValue && !r.Matches(set)
	})
	return slices.Contains(directions(policy), networkingv1.PolicyTypeIngress) && !admitsAll && !passesOver
}
