package translate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// This file keeps the Services that an operator makes for a job inside the remote, and on the job's own pods.
// What a job only gets by habit, as Flyte's NodePorts, is taken out. What it can only have asked for on purpose is refused.

func (c *allowCheck) exposure(asked bool, where, format string, args ...any) {
	c.need(!asked, "exposedServices", where, format, args...)
}

func (c *allowCheck) service(s kinds.Service, job *unstructured.Unstructured, besideTenants bool) {
	for _, place := range s.Type.Find(job.Object) {
		c.serviceType(place.Where, corev1.ServiceType(fmt.Sprint(place.Value)))
	}
	for _, place := range s.Spec.Find(job.Object) {
		c.serviceSpec(place, s.JobLabel, job.GetName())
	}
	for _, place := range s.Name.Find(job.Object) {
		name := fmt.Sprint(place.Value)
		isOwn := name == "" || strings.HasPrefix(name+"-", job.GetName()+"-")
		c.exposure(besideTenants && !isOwn, place.Where, "the Service name %q, which does not start with the job's name and a dash,", name)
	}
	for _, path := range s.Ingress {
		for _, place := range path.Find(job.Object) {
			c.exposure(isSet(place), place.Where, "the setting for traffic from outside")
		}
	}
}

func (c *allowCheck) serviceType(where string, serviceType corev1.ServiceType) {
	// keepServicesInside takes care of a NodePort.
	staysInside := slices.Contains([]corev1.ServiceType{"", corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort}, serviceType)
	c.exposure(!staysInside, where, "the Service type %q", serviceType)
}

func (c *allowCheck) serviceSpec(place kinds.Place, jobLabel, jobName string) {
	fields, _ := place.Value.(map[string]any)
	var spec corev1.ServiceSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec); err != nil {
		c.exposure(true, place.Where, "a Service that farnode cannot read (%v)", err)
		return
	}
	c.serviceType(place.Where, spec.Type)
	c.exposure(len(spec.ExternalIPs) > 0, place.Where, "externalIPs")
	for _, address := range append(spec.ClusterIPs, spec.ClusterIP) {
		c.exposure(address != "" && address != corev1.ClusterIPNone, place.Where, "the fixed clusterIP %q", address)
	}
	switch {
	case len(spec.Selector) == 0:
	case jobLabel == "":
		c.exposure(true, place.Where, "a selector")
	default:
		c.exposure(spec.Selector[jobLabel] != jobName, place.Where, "a selector without %s=%s", jobLabel, jobName)
	}
}

// keepServicesInside takes out of a job what would expose its Services although it works without, and says what it took.
func (r Rules) keepServicesInside(d *kinds.Definition, object map[string]any) (notes []string) {
	if r.Config.Allow.ExposedServices {
		return nil
	}
	var changes []string
	for _, s := range d.Services {
		changes = slices.Concat(changes, dropNodePorts(s, object), dropIngressAndMetadata(s, object))
	}
	if len(changes) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("its Services stay inside remote %q, so %s; allow.exposedServices in farnode's config would change that",
		r.Config.NodeName, strings.Join(changes, ", "))}
}

func dropNodePorts(s kinds.Service, object map[string]any) (changes []string) {
	types := s.Type.Find(object)
	for _, place := range s.Spec.Find(object) {
		spec, _ := place.Value.(map[string]any)
		types = append(types, kinds.Place{Where: place.Where + ".type", Value: spec["type"], Parent: spec, Key: "type"})
		// The API server rejects these on a Service that has no node ports.
		delete(spec, "externalTrafficPolicy")
		ports, _ := spec["ports"].([]any)
		for _, port := range ports {
			fields, _ := port.(map[string]any)
			delete(fields, "nodePort")
		}
	}
	for _, place := range types {
		if place.Value == string(corev1.ServiceTypeNodePort) {
			place.Set(string(corev1.ServiceTypeClusterIP))
			changes = append(changes, place.Where+" is ClusterIP")
		}
	}
	return changes
}

// dropIngressAndMetadata drops labels and annotations too, since they can order a DNS record, a tunnel or a load balancer for any Service.
func dropIngressAndMetadata(s kinds.Service, object map[string]any) (changes []string) {
	for _, place := range s.IngressSwitch.Find(object) {
		if isSet(place) {
			place.Set(false)
			changes = append(changes, place.Where+" is false")
		}
	}
	for _, path := range s.Metadata {
		for _, place := range path.Find(object) {
			delete(place.Parent, place.Key)
			changes = append(changes, place.Where+" is left out")
		}
	}
	return changes
}
