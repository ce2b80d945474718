package player

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// ServiceFor returns the manifest of a Service that leads to a listener of the test. It is headless, so it needs no kube-proxy.
func ServiceFor(name string, port int, listener net.Listener) string {
	const manifest = `{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {clusterIP: None, ports: [{port: %[2]d}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}},
  addressType: IPv4, endpoints: [{addresses: [%[3]q]}], ports: [{port: %[4]d}]}`
	address := listener.Addr().(*net.TCPAddr)
	return fmt.Sprintf(manifest, name, port, address.IP.String(), address.Port)
}

// Slices returns the EndpointSlices of a Service, but for the empty one that the cluster's own controller keeps.
func Slices(ctx context.Context, client kubernetes.Interface, namespace, service string) ([]discoveryv1.EndpointSlice, error) {
	selector := fmt.Sprintf("%s=%s,%s!=endpointslice-controller.k8s.io", discoveryv1.LabelServiceName, service, discoveryv1.LabelManagedBy)
	list, err := client.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Endpoint returns the address to which kube-proxy would send a connection to a Service with one port.
func Endpoint(ctx context.Context, client kubernetes.Interface, namespace, service string) (string, error) {
	all, err := Slices(ctx, client, namespace, service)
	if err != nil {
		return "", err
	}
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				return net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*slice.Ports[0].Port))), nil
			}
		}
	}
	return "", fmt.Errorf("the Service %s has no ready endpoint", service)
}

// Resolve returns the address that a pod's /etc/hosts gives for a name, with a port.
func Resolve(pod corev1.PodSpec, name string, port int) (string, error) {
	for _, alias := range pod.HostAliases {
		if slices.Contains(alias.Hostnames, name) {
			return net.JoinHostPort(alias.IP, strconv.Itoa(port)), nil
		}
	}
	return "", fmt.Errorf("the pod has no alias for %s", name)
}
