package translate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// submission is a host pod less what the host's admission added for the host's own nodes: the pod as its user submitted it.
//
// It gives a copy its values, but podState is taken from the host pod itself. So a copy that an earlier release made
// with those additions counts as current, and is left as it is.
type submission struct {
	pod       *corev1.Pod
	notes     []string
	vacancies Vacancies
	// refusal is the first addition that cannot be undone.
	refusal error
	// refusedAnnotations says, by key, why an annotation of pod must not be sent.
	refusedAnnotations map[string]error
}

func (s *submission) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *submission) refuse(err error) {
	if s.refusal == nil {
		s.refusal = err
	}
}

// submitted undoes all that the pod itself shows to be the host's, which covers every field that can change later.
// withoutDefaults undoes the rest.
func (r Rules) submitted(host *corev1.Pod) *submission {
	s := &submission{pod: host.DeepCopy(), refusedAnnotations: map[string]error{}}
	s.leaveMesh(r.Config.NodeName, r.Config.Remote.Routed)
	s.dropAKSProxy()
	s.dropEKSAdditions()
	s.dropOpenShiftAnnotations()
	for _, key := range networkAnnotations {
		mapped, err := r.mapNetworks(host.Namespace, key, s.pod.Annotations[key])
		if err != nil {
			s.refuse(err)
			s.refusedAnnotations[key] = err
			continue
		}
		setOrDeleteEntry(s.pod.Annotations, key, mapped)
	}
	return s
}

// setOrDeleteEntry deletes the key for an empty value.
func setOrDeleteEntry(entries map[string]string, key, value string) {
	if value == "" {
		delete(entries, key)
	} else {
		entries[key] = value
	}
}

// aksProxyOptOut keeps AKS from giving a pod the variables of the cluster's HTTP proxy.
const aksProxyOptOut = "kubernetes.azure.com/no-http-proxy-vars"

// isAKSProxyBypass knows AKS's variables by two entries that it adds to every such list. The pod has no other sign of them.
func isAKSProxyBypass(e corev1.EnvVar) bool {
	if !strings.EqualFold(e.Name, "NO_PROXY") {
		return false
	}
	hosts := strings.Split(e.Value, ",")
	return slices.Contains(hosts, "konnectivity") && slices.Contains(hosts, "168.63.129.16")
}

func isProxyVariable(e corev1.EnvVar) bool {
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}, e.Name)
}

// dropAKSProxy takes out a proxy that lies in the host's network, and whose exceptions lack the remote's own addresses.
func (s *submission) dropAKSProxy() {
	if s.pod.Annotations[aksProxyOptOut] == "true" {
		return
	}
	dropped := false
	eachContainer(&s.pod.Spec, func(c *corev1.Container) {
		if slices.ContainsFunc(c.Env, isAKSProxyBypass) {
			c.Env, dropped = slices.DeleteFunc(c.Env, isProxyVariable), true
		}
	})
	if dropped {
		s.note("the variables of the host's HTTP proxy stay on the host; an overlay can set the remote's")
	}
}

// These are resources that EKS's webhook adds, for a Windows pod's address and for a pod's own security groups.
const (
	eksWindowsAddress corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"
	eksPodInterface   corev1.ResourceName = "vpc.amazonaws.com/pod-eni"
)

// dropEKSAdditions takes out what an EKS remote adds for itself, and another has no use for.
func (s *submission) dropEKSAdditions() {
	delete(s.pod.Labels, "eks.amazonaws.com/pod-identity")
	delete(s.pod.Labels, "eks.amazonaws.com/fargate-profile")
	eachContainer(&s.pod.Spec, func(c *corev1.Container) {
		delete(c.Resources.Requests, eksWindowsAddress)
		delete(c.Resources.Limits, eksWindowsAddress)
	})
}

// checkSecurityGroups judges the finished copy, so that an admin's overlay can let the pod go without its groups.
func (r Rules) checkSecurityGroups(copied *corev1.Pod) error {
	_, hasGroups := copied.Annotations["fargate.amazonaws.com/pod-sg"]
	eachContainer(&copied.Spec, func(c *corev1.Container) {
		_, hasInterface := c.Resources.Limits[eksPodInterface]
		hasGroups = hasGroups || hasInterface
	})
	if !hasGroups {
		return nil
	}
	return fault.Refuse("a SecurityGroupPolicy of the host gives the pod security groups, which do not hold on remote %q; "+
		"leave the pod out of that policy, or have an overlay remove the resource %s or the annotation fargate.amazonaws.com/pod-sg",
		r.Config.NodeName, eksPodInterface)
}
