package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// checkNetwork has nothing to say of a node that has no network, and has left nothing of one.
func checkNetwork(ctx context.Context, d *Doctor) []Finding {
	network, condition := d.Config.Network, placement.NodeCondition(d.node, marks.NetworkReady)
	runsOutsideWithOtherConfig := d.Installed == nil && condition.Status != "" && !network.Enabled()
	if runsOutsideWithOtherConfig {
		return []Finding{judgeNetwork(d.node), skip("the rest depends on the node's config; give --config")}
	}
	var findings []Finding
	if network.Enabled() {
		findings = append(findings, judgeNetwork(d.node))
		findings = append(findings, d.checkListed(ctx)...)
		findings = append(findings, d.checkRelays(ctx)...)
	}
	if !network.Inbound {
		findings = append(findings, d.checkLeftoverSlices(ctx)...)
	}
	return findings
}

func judgeNetwork(node *corev1.Node) Finding {
	condition := placement.NodeCondition(node, marks.NetworkReady)
	switch {
	case node == nil || placement.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown:
		return fail("no farnode serves the node, so there is no tunnel", "mend the other failures")
	case condition.Status == corev1.ConditionTrue:
		return ok("%s", condition.Message)
	case condition.Status == "":
		return fail("the config has a network, and the farnode that serves the node has none",
			"wait for the new pods, or upgrade farnode's image if it is too old to have one")
	default:
		return fail(condition.Message, "do what that says; network.relay in farnode's config sets the relays' image, pull secrets and nodes")
	}
}

func (d *Doctor) checkListed(ctx context.Context) []Finding {
	network, namespaces := d.Config.Network, sets.New[string]()
	for _, entry := range network.HostServices {
		namespaces.Insert(entry.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		list, err := d.Host.Core.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return []Finding{notChecked(err)}
		}
		d.listed = append(d.listed, slices.DeleteFunc(list.Items, func(s corev1.Service) bool { return !network.Lists(cluster.Key(&s)) })...)
	}
	return judgeListed(network, d.listed)
}

var hostAPIService = types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

func judgeListed(network config.Network, listed []corev1.Service) (findings []Finding) {
	for _, entry := range network.HostServices {
		alone := config.Network{HostServices: []config.HostService{entry}}
		if !slices.ContainsFunc(listed, func(s corev1.Service) bool { return alone.Lists(cluster.Key(&s)) }) {
			findings = append(findings, warn(fmt.Sprintf("%s matches no Service on the host", entry),
				"create it before the pods that need it, or correct the entry: kubectl -n "+entry.Namespace+" get services"))
		}
		if entry.Name == "*" {
			findings = append(findings, warn(
				fmt.Sprintf("%s opens to the remote's owner every Service that anybody creates in %q", entry, entry.Namespace),
				"list the Services that the workloads need by name"))
		}
	}
	if network.Lists(hostAPIService) {
		findings = append(findings, warn(
			"default/kubernetes is listed, so the remote's owner reaches the host's API server, "+
				"and kubernetes.default leads forwarded pods there with a token and a CA that are the remote's",
			"take it out of network.hostServices; network.hostAPI lets the pods of an account use the host's API"))
	}
	for _, service := range listed {
		if unreachable := translate.UnreachablePorts(&service); unreachable != "" {
			findings = append(findings, warn(fmt.Sprintf("Service %s: %s", cluster.Key(&service), unreachable),
				"nothing, if the workloads do not need that; otherwise give them another address with rewrites.addresses"))
		}
	}
	return findings
}

func (d *Doctor) checkLeftoverSlices(ctx context.Context) []Finding {
	selector := marks.EndpointSliceLabels(d.Owner.Node).String()
	list, err := d.Host.Core.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: selector})
	switch {
	case apierrors.IsForbidden(err):
		// With the network off, doctor needs no right for it either.
		return nil
	case err != nil:
		return []Finding{notChecked(err)}
	}
	return judgeLeftoverSlices(len(list.Items), selector)
}

func judgeLeftoverSlices(count int, selector string) []Finding {
	if count == 0 {
		return nil
	}
	return []Finding{fail(fmt.Sprintf("network.inbound is off, and %d EndpointSlices still lead the host's clients to farnode", count),
		"kubectl delete endpointslices --all-namespaces --selector "+selector)}
}
