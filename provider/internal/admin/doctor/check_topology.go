package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
)

// usualTopologyKeys are worth a warning before any workload spreads by them.
var usualTopologyKeys = []string{corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

func checkTopology(ctx context.Context, d *Doctor) []Finding {
	machines, err := d.view.machines()
	if err != nil {
		return cannotLook(err)
	}
	keys := ownDomains(d.node, machines)
	if len(keys) == 0 {
		return nil
	}
	workloads, err := podSpecs(ctx, d.Host)
	findings := judgeTopology(d.node, keys, workloads)
	if err != nil {
		findings = append(findings, cannotLook(err)...)
	}
	return findings
}

// ownDomains returns the keys that the node shares with real nodes, with a value that none of them has.
// In a spread by such a key the node is a domain that stays empty, so every other domain stops at maxSkew pods.
func ownDomains(node *corev1.Node, machines []*corev1.Node) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		var shared, joined bool
		for _, machine := range machines {
			if value, has := machine.Labels[key]; has {
				shared, joined = true, joined || value == node.Labels[key]
			}
		}
		if shared && !joined {
			keys = append(keys, key)
		}
	}
	return keys
}

// podSpecs returns those of the host's Deployments and StatefulSets, by kind and name.
func podSpecs(ctx context.Context, host *cluster.Host) (map[string]corev1.PodSpec, error) {
	apps, specs := host.Core.AppsV1(), map[string]corev1.PodSpec{}
	deployments, err := inventory.List[*appsv1.Deployment](ctx, apps.Deployments(metav1.NamespaceAll).List, "")
	if err != nil {
		return nil, err
	}
	for _, deployment := range deployments {
		specs["Deployment "+nameOf(deployment)] = deployment.Spec.Template.Spec
	}
	sets, err := inventory.List[*appsv1.StatefulSet](ctx, apps.StatefulSets(metav1.NamespaceAll).List, "")
	for _, set := range sets {
		specs["StatefulSet "+nameOf(set)] = set.Spec.Template.Spec
	}
	return specs, err
}

func judgeTopology(node *corev1.Node, keys []string, workloads map[string]corev1.PodSpec) (findings []Finding) {
	for _, key := range keys {
		var held []string
		for _, name := range slices.Sorted(maps.Keys(workloads)) {
			if countsTaintedNodes(workloads[name], key) {
				held = append(held, name)
			}
		}
		detail := fmt.Sprintf("the label %s=%s makes the node an empty domain among the real nodes, which can stop a spread by that key",
			key, node.Labels[key])
		remove := fmt.Sprintf("kubectl label node %s %s-", node.Name, key)
		if len(held) > 0 {
			detail += ": " + install.FirstFew(held)
		}
		switch {
		case slices.Contains(usualTopologyKeys, key):
			findings = append(findings, warn(detail, remove+"; if it comes back, "+upgradeFix))
		case len(held) > 0:
			findings = append(findings, warn(detail,
				"take it out of nodeLabels, and run "+remove+"; or set nodeTaintsPolicy: Honor in the spread"))
		}
	}
	return findings
}

// countsTaintedNodes reports whether a spec must spread by a key, even over nodes whose taints keep it off.
func countsTaintedNodes(spec corev1.PodSpec, key string) bool {
	return slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		heedsTaints := c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
		return c.TopologyKey == key && c.WhenUnsatisfiable == corev1.DoNotSchedule && !heedsTaints
	})
}
