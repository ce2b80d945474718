package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	kueueGroup = "kueue.x-k8s.io"
	// The controllers of the admission checks that act on the host's behalf as if the job ran there.
	multiKueueController   = marks.KueuePrefix + "multikueue"
	provisioningController = marks.KueuePrefix + "provisioning-request"
)

// kueueSetup is the part of Kueue's objects that matters here, in v1beta1 and v1beta2 alike. It spares the product Kueue's module.
type kueueSetup struct {
	flavours []kueueObject[flavourSpec]
	queues   []kueueObject[clusterQueueSpec]
	checks   []kueueObject[admissionCheckSpec]
}

type kueueObject[Spec any] struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

type flavourSpec struct {
	NodeLabels   map[string]string `json:"nodeLabels"`
	TopologyName string            `json:"topologyName"`
}

type clusterQueueSpec struct {
	ResourceGroups []struct {
		Flavors []struct {
			Name string `json:"name"`
		} `json:"flavors"`
	} `json:"resourceGroups"`
	AdmissionChecks         []string `json:"admissionChecks"`
	AdmissionChecksStrategy struct {
		AdmissionChecks []struct {
			Name      string   `json:"name"`
			OnFlavors []string `json:"onFlavors"`
		} `json:"admissionChecks"`
	} `json:"admissionChecksStrategy"`
}

type admissionCheckSpec struct {
	ControllerName string `json:"controllerName"`
}

func checkKueue(ctx context.Context, d *Doctor) []Finding {
	var group metav1.APIGroup
	err := d.Host.Core.Discovery().RESTClient().Get().AbsPath("/apis", kueueGroup).Do(ctx).Into(&group)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return []Finding{notChecked(err)}
	}
	var setup kueueSetup
	version := schema.GroupVersion{Group: kueueGroup, Version: group.PreferredVersion.Version}
	err = cmp.Or(
		listKueue(ctx, d.Host, version.WithResource("resourceflavors"), &setup.flavours),
		listKueue(ctx, d.Host, version.WithResource("clusterqueues"), &setup.queues),
		listKueue(ctx, d.Host, version.WithResource("admissionchecks"), &setup.checks))
	if err != nil {
		return []Finding{notChecked(err)}
	}
	return judgeKueue(translate.LabelsOf(&d.Config), setup)
}

func listKueue[Spec any](ctx context.Context, host *cluster.Host, resource schema.GroupVersionResource, into *[]kueueObject[Spec]) error {
	list, err := host.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	*into = make([]kueueObject[Spec], len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &(*into)[i]); err != nil {
			return fmt.Errorf("reading %s %q: %w", resource.Resource, item.GetName(), err)
		}
	}
	return nil
}

// judgeKueue has nothing to say of a Kueue that sends nothing to the node.
func judgeKueue(node translate.NodeLabels, setup kueueSetup) (findings []Finding) {
	var own, others []string
	for _, flavour := range setup.flavours {
		selection := node.Select(&corev1.PodSpec{NodeSelector: flavour.Spec.NodeLabels})
		leadsHere := selection.OptedIn && selection.Matches
		switch {
		case leadsHere && flavour.Spec.TopologyName != "":
			findings = append(findings, fail(
				fmt.Sprintf("ResourceFlavor %q is topology-aware, but Kueue cannot see the remote's nodes, and so admits nothing to it", flavour.Name),
				"create the flavour again without topologyName"))
		case leadsHere:
			own = append(own, flavour.Name)
		case selection.Cluster == node[marks.ClusterLabel]:
			findings = append(findings, fail(
				fmt.Sprintf("ResourceFlavor %q names this node, but also a %s label that it lacks, so what it admits runs nowhere", flavour.Name, marks.Prefix),
				"take that label out of its nodeLabels"))
		case selection.OptedIn:
			others = append(others, flavour.Name)
		}
	}
	for _, queue := range setup.queues {
		findings = append(findings, judgeClusterQueue(queue, own, others, setup)...)
	}
	if len(findings) == 0 && len(own) > 0 {
		return []Finding{ok("these flavours lead to the node: %s", install.FirstFew(own))}
	}
	return findings
}

// judgeClusterQueue is given the names of the flavours that lead to the node, and of those that lead to other remotes.
func judgeClusterQueue(queue kueueObject[clusterQueueSpec], own, others []string, setup kueueSetup) (findings []Finding) {
	var used, alternatives []string
	for _, group := range queue.Spec.ResourceGroups {
		var here, elsewhere []string
		for _, flavour := range group.Flavors {
			if slices.Contains(own, flavour.Name) {
				here = append(here, flavour.Name)
			} else {
				elsewhere = append(elsewhere, flavour.Name)
			}
		}
		if len(here) > 0 {
			used, alternatives = append(used, here...), append(alternatives, elsewhere...)
		}
	}
	for _, check := range setup.checks {
		if !slices.ContainsFunc(used, func(flavour string) bool { return queue.Spec.applies(check.Name, flavour) }) {
			continue
		}
		applies := fmt.Sprintf("ClusterQueue %q applies the AdmissionCheck %q to a flavour of this node, ", queue.Name, check.Name)
		switch check.Spec.ControllerName {
		case multiKueueController:
			findings = append(findings, fail(applies+"so MultiKueue and farnode would each run its jobs", "give that flavour a ClusterQueue of its own"))
		case provisioningController:
			findings = append(findings, warn(applies+"but the host's autoscaler cannot add nodes to the remote",
				"limit the check to the other flavours with onFlavors"))
		}
	}
	return append(findings, judgeSplits(queue.Name, alternatives, others)...)
}

// judgeSplits warns that Kueue picks a flavour for each pod set, so that one part of a job can get this node's and another an alternative.
func judgeSplits(queue string, alternatives, ofOtherRemotes []string) (findings []Finding) {
	var onRemotes, onHost []string
	for _, flavour := range alternatives {
		if slices.Contains(ofOtherRemotes, flavour) {
			onRemotes = append(onRemotes, flavour)
		} else {
			onHost = append(onHost, flavour)
		}
	}
	warnOf := func(flavours []string, outcome string) {
		if len(flavours) > 0 {
			findings = append(findings, warn(
				fmt.Sprintf("ClusterQueue %q can split a job's parts between this node and %s; %s", queue, install.FirstFew(flavours), outcome),
				"give each cluster a ClusterQueue of its own, if jobs have several pod templates"))
		}
	}
	warnOf(onRemotes, "such a job stays with the host's operator, or fails if the host has none")
	warnOf(onHost, "the whole job then runs on the remote, and asks for the host flavour's nodeLabels there")
	return findings
}

func (s clusterQueueSpec) applies(check, flavour string) bool {
	for _, rule := range s.AdmissionChecksStrategy.AdmissionChecks {
		if rule.Name == check {
			return len(rule.OnFlavors) == 0 || slices.Contains(rule.OnFlavors, flavour)
		}
	}
	return slices.Contains(s.AdmissionChecks, check)
}
