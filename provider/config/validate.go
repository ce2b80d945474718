package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Validate reads the plugin catalog, and returns the first mistake in c, in one line.
func (c *Config) Validate() error {
	resolved, err := c.Resolve()
	if err != nil {
		return err
	}
	return resolved.Validate()
}

// Validate returns the first mistake in r, in one line.
func (r *Resolved) Validate() error {
	return cmp.Or(
		r.checkNode(),
		require(r.Remote.Kubeconfig != "", "--remote-kubeconfig (remote.kubeconfig) is required"),
		r.validateOffline(),
	)
}

// validateOffline leaves out what only a connection needs.
func (r *Resolved) validateOffline() error {
	definitions := append(r.Catalog.Definitions(r.Catalog.Names()), kinds.PlainPod)
	return cmp.Or(
		r.checkNode(),
		r.checkClusters(),
		r.checkServers(),
		r.checkRoutes(),
		r.checkWorkloads(),
		r.Network.check(),
		r.checkHostAPI(),
		r.NetworkPolicies.check(),
		r.Logs.check(),
		r.Mappings.check(),
		r.Allow.check(),
		r.Rewrites.check(),
		r.checkOverlays(definitions),
	)
}

func (c *Config) checkNode() error {
	errs := []error{
		require(c.NodeName != "", "--node-name (nodeName) is required"),
		checkValue("--node-name (nodeName)", c.NodeName, validation.IsDNS1123Subdomain, content.IsLabelValue),
		checkValue("--pool (pool)", c.Pool, content.IsLabelValue),
		require(c.OutageGrace.Duration > 0, "--outage-grace (outageGrace) must be above zero"),
		require(c.HandBackAfter.Duration > 0, "--hand-back-after (handBackAfter) must be above zero, as in 30s"),
	}
	for _, key := range slices.Sorted(maps.Keys(c.NodeLabels)) {
		errs = append(errs,
			checkValue("nodeLabels", key, content.IsLabelKey),
			checkValue("nodeLabels."+key, c.NodeLabels[key], content.IsLabelValue),
			require(!marks.IsNodeLabel(key), "nodeLabels: farnode sets %q itself", key))
	}
	for name, amount := range c.Capacity {
		errs = append(errs,
			checkValue("capacity", string(name), content.IsLabelKey),
			require(amount.Sign() >= 0, "capacity.%s is negative", name))
	}
	return cmp.Or(errs...)
}

func (c *Config) checkClusters() error {
	errs := []error{
		require(c.Remote.Namespace == "" || len(c.Remote.Namespaces) == 0, "remote.namespaces cannot go with remote.namespace"),
		require(c.Host.QPS > 0, "host.qps must be above zero"),
		require(c.Remote.QPS > 0, "remote.qps must be above zero"),
		checkValue("host.leaseNamespace", c.Host.LeaseNamespace, validation.IsDNS1123Label),
		checkPatterns("host.namespaces", c.Host.Namespaces...),
		checkSelector("host.namespaceSelector", c.Host.NamespaceSelector),
	}
	if c.Remote.Namespace != "" {
		errs = append(errs, checkValue("--remote-namespace (remote.namespace)", c.Remote.Namespace, validation.IsDNS1123Label))
	}
	for _, namespace := range c.Remote.Namespaces {
		errs = append(errs, checkValue("remote.namespaces", namespace, validation.IsDNS1123Label))
	}
	return cmp.Or(errs...)
}

var addressTypes = []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeHostName}

func (c *Config) checkServers() error {
	api := c.KubeletAPI
	address := net.ParseIP(api.Address)
	reachable := address != nil && !address.IsUnspecified()
	_, _, metricsErr := net.SplitHostPort(c.MetricsAddress)
	return cmp.Or(
		require(api.Address == "" || reachable,
			"--address (kubeletAPI.address): %q is not an IP address that the host could reach", api.Address),
		require(api.AddressType == "" || slices.Contains(addressTypes, api.AddressType),
			"kubeletAPI.addressType: %q is none of %v", api.AddressType, addressTypes),
		require(validation.IsValidPortNum(api.Port) == nil, "--port (kubeletAPI.port): %d is not a port", api.Port),
		require(validation.IsValidPortNum(c.Webhook.Port) == nil, "webhook.port: %d is not a port", c.Webhook.Port),
		require((api.CertFile == "") == (api.KeyFile == ""), "--tls-cert-file and --tls-key-file go together"),
		require(api.CertFile == "" || !api.SelfSigned, "give --tls-cert-file or --tls-self-signed, not both"),
		require(c.MetricsAddress == "" || metricsErr == nil, "--metrics-address (metricsAddress): %q is not like :8080", c.MetricsAddress),
	)
}

func (r *Resolved) checkRoutes() error {
	known := r.Catalog.Names()
	enabled, _, err := r.Plugins()
	if err != nil {
		return err
	}
	errs := []error{checkPlugins("--default-for (defaultFor)", r.DefaultFor, known, enabled)}
	for i, route := range r.Routes {
		where := fmt.Sprintf("routes[%d]", i)
		errs = append(errs,
			require(len(normalizeNames(route.Plugins)) > 0, "%s names no plugins", where),
			checkPlugins(where, route.Plugins, append(known, Pods), append(enabled, Pods)),
			checkPatterns(where+".namespaces", route.Namespaces...),
			checkSelector(where+".namespaceSelector", route.NamespaceSelector),
			checkSelector(where+".selector", route.Selector))
	}
	errs = append(errs, require(r.Webhook.Enabled || len(r.RoutesFor(Pods)) == 0, "routes: a route for pods needs webhook.enabled: true"))
	return cmp.Or(errs...)
}

func (c *Config) checkWorkloads() error {
	for _, selector := range c.AdmitOnHost {
		if _, err := labels.Parse(selector); err != nil {
			return fmt.Errorf("admitOnHost: %q is not a label selector: %w", selector, err)
		}
	}
	return require(slices.Contains([]OnLost{"", OnLostFail, OnLostDelete}, c.OnLost), "onLost is %q; choose Fail or Delete", c.OnLost)
}

func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// checkValue reports the first complaint of Kubernetes' validation rules, without its long example.
func checkValue(where, value string, rules ...func(string) []string) error {
	for _, rule := range rules {
		if problems := rule(value); len(problems) > 0 {
			problem, _, _ := strings.Cut(problems[0], " (e.g.")
			return fmt.Errorf("%s: %q: %s", where, value, problem)
		}
	}
	return nil
}

func checkPatterns(where string, patterns ...string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); errors.Is(err, path.ErrBadPattern) {
			return fmt.Errorf("%s: %q is not a pattern such as team-*", where, pattern)
		}
	}
	return nil
}

func checkSelector(where string, selector *metav1.LabelSelector) error {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}
