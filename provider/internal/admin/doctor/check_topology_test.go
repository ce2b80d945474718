package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheNodeMustBeNoEmptyDomain(t *testing.T) {
	machines := []*corev1.Node{
		labelled(map[string]string{corev1.LabelHostname: "a", "rack": "1"}),
		labelled(map[string]string{corev1.LabelHostname: "b", "rack": "2"}),
	}
	hard := corev1.TopologySpreadConstraint{TopologyKey: "rack", WhenUnsatisfiable: corev1.DoNotSchedule}
	soft, heedful := hard, hard
	soft.WhenUnsatisfiable, heedful.NodeTaintsPolicy = corev1.ScheduleAnyway, new(corev1.NodeInclusionPolicyHonor)
	for _, c := range []struct {
		want, key, value string
		spread           corev1.TopologySpreadConstraint
	}{
		{"warn: the label kubernetes.io/hostname=east *kubectl label node east kubernetes.io/hostname-", corev1.LabelHostname, "east", hard},
		{"warn: the label rack=far *: Deployment ns/web; fix: take it out of nodeLabels", "rack", "far", hard},
		{"", "rack", "far", soft},
		{"", "rack", "far", heedful},
		{"", "rack", "1", hard},
		{"", corev1.LabelTopologyZone, "no machine has a zone", hard},
	} {
		node := labelled(map[string]string{c.key: c.value})
		workloads := map[string]corev1.PodSpec{"Deployment ns/web": {TopologySpreadConstraints: []corev1.TopologySpreadConstraint{c.spread}}}
		expect(t, c.want, judgeTopology(node, ownDomains(node, machines), workloads)...)
	}
}
