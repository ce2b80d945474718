package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func checkCloud(_ context.Context, d *Doctor) []Finding {
	machines, err := d.view.machines()
	if err != nil {
		return cannotLook(err)
	}
	return judgeCloud(d.node, machines)
}

// judgeCloud holds the node's providerID against what the cloud's autoscaler and node lifecycle controller do with it.
func judgeCloud(node *corev1.Node, machines []*corev1.Node) []Finding {
	id := node.Spec.ProviderID
	remake := "a providerID cannot be changed: while farnode runs, kubectl delete node " + node.Name + ", and it makes the Node again"
	var finding Finding
	switch cloud := cloudOf(machines); {
	case cloud == "gce" && id == "":
		finding = fail("the host is on GCE, whose cluster autoscaler stops at a node with no providerID", upgradeFix)
	case cloud == "gce" && !suitsGCEAutoscaler(id):
		finding = fail(fmt.Sprintf("the host is on GCE, whose cluster autoscaler stops at the providerID %q", id), remake)
	case cloud == "gce" && strings.HasPrefix(id, "gce://"):
		finding = warn(fmt.Sprintf("the host is on GCE, which may find no machine %q and delete the Node while it is not Ready", id), remake)
	case cloud == "gce":
		finding = ok("the host is on GCE, whose cluster autoscaler accepts the providerID %s", id)
	case cloud == "aws" && id != "" && !strings.HasPrefix(id, "aws://"):
		finding = fail(fmt.Sprintf("the host is on AWS, whose cluster autoscaler up to 1.32 stops at the providerID %q", id), remake)
	case cloud == "aws":
		finding = ok("the host is on AWS, whose cluster autoscaler passes over the node")
	case cloud == "azure":
		finding = ok("the host is on Azure, whose controllers pass over the node")
	case cloud == "" || cloud == "kind" || cloud == "k3s":
		return nil
	default:
		finding = ok("the host is on the cloud %q, which farnode does not know; it may delete the Node while that is not Ready", cloud)
	}
	return []Finding{finding}
}

// cloudOf returns the scheme of the machines' providerIDs.
func cloudOf(machines []*corev1.Node) string {
	for _, machine := range machines {
		if scheme, _, found := strings.Cut(machine.Spec.ProviderID, "://"); found {
			return scheme
		}
	}
	return ""
}

// suitsGCEAutoscaler wants three parts after six characters, which the autoscaler takes for "gce://" unread.
func suitsGCEAutoscaler(id string) bool {
	const scheme = len("gce://")
	return len(id) >= scheme && strings.Count(id[scheme:], "/") == 2
}
