// Package config is farnode's configuration: the file, the flags that override it, and their checks.
package config

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/yamlfile"
	"github.com/farnode/farnode/provider/plugin"
)

// APIVersion and Kind head every config file.
const (
	APIVersion = "farnode.dev/v1alpha1"
	Kind       = "Config"
)

// Config is all that one farnode process needs. Start from Default.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	// Metadata is ignored. kustomize needs it.
	Metadata Metadata `json:"metadata"`

	// NodeName names the virtual node, and so the remote cluster.
	NodeName string `json:"nodeName"`
	// Pool groups nodes that can stand in for each other.
	Pool string `json:"pool,omitempty"`
	// Preference ranks the node in its pool. Of the members that have room, a higher one is tried first.
	Preference int `json:"preference,omitempty"`
	// HandBackAfter is how long a pool's pod may wait unscheduled here while another member would try it.
	// It is also how long a workload that does not fit is passed by smaller ones.
	HandBackAfter metav1.Duration `json:"handBackAfter"`
	// NodeLabels are further labels of the virtual node. Selectors on them are not forwarded.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// Capacity overrides, resource by resource, what the remote's quota and nodes say.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// OutageGrace is how long running work outlasts an outage of the remote, or of farnode.
	OutageGrace metav1.Duration `json:"outageGrace"`

	Host           Host       `json:"host"`
	Remote         Remote     `json:"remote"`
	KubeletAPI     KubeletAPI `json:"kubeletAPI"`
	Webhook        Webhook    `json:"webhook"`
	MetricsAddress string     `json:"metricsAddress" needsValue:"true"`
	// Profiling serves Go's profiles under /debug/pprof/ at the metrics address, to anyone who reaches it.
	Profiling bool `json:"profiling,omitempty"`

	// EnabledPlugins are the plugins whose kinds are watched. Nil means Flyte's list in Tasks, or else all that are present.
	EnabledPlugins []string `json:"enabledPlugins" needsValue:"true" unless:"tasks"`
	// PluginDirs hold kind definitions and runtime plugins.
	PluginDirs []string `json:"pluginDirs,omitempty"`
	// Compiled are the plugins that are built into this program.
	Compiled []plugin.Plugin `json:"-"`
	// Tasks takes Flyte's block of that name as it is.
	Tasks FlyteTasks `json:"tasks"`
	// DefaultFor lists plugins whose objects come here when they select no cluster.
	DefaultFor []string `json:"defaultFor,omitempty"`
	// Routes do the same by namespace and label.
	Routes []Route `json:"routes,omitempty" patchMergeKey:"name"`
	// OnLost says what becomes of a custom resource whose copy is lost. If it is empty,
	// Flyte's objects are deleted and all others fail.
	OnLost OnLost `json:"onLost,omitempty"`
	// AdmitOnHost lists label selectors. A pod template that matches one gets what the host's
	// admission webhooks would add to its pods.
	AdmitOnHost []string `json:"admitOnHost" needsValue:"true"`

	Network         Network         `json:"network"`
	NetworkPolicies NetworkPolicies `json:"networkPolicies"`
	Volumes         Volumes         `json:"volumes"`
	Logs            Logs            `json:"logs"`

	Mappings Mappings `json:"mappings"`
	Allow    Allow    `json:"allow"`

	Rewrites Rewrites `json:"rewrites"`
	// Overlays patch copies, in order, after the rewrites.
	Overlays []Overlay `json:"overlays,omitempty" patchMergeKey:"name"`
}

// Metadata is that of a Kubernetes object.
type Metadata struct {
	yamlfile.Open
}

// Host is the cluster that the virtual node belongs to.
type Host struct {
	// Kubeconfig defaults to the pod's service account, then to kubectl's rules.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Namespaces and NamespaceSelector say who may use the node: a namespace that matches
	// either, or any if both are empty.
	Namespaces        Patterns              `json:"namespaces,omitempty" needsValue:"true" unless:"namespaceSelector"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty" needsValue:"true" unless:"namespaces"`
	// EnforceQuota has the host's ResourceQuotas bind a custom resource as they would bind its pods.
	EnforceQuota bool `json:"enforceQuota"`
	// LeaseNamespace holds the Lease by which replicas elect a leader.
	LeaseNamespace string `json:"leaseNamespace"`
	// QPS bounds the requests a second, with bursts of twice as many.
	QPS int `json:"qps"`
}

// Remote is the cluster that runs the work.
type Remote struct {
	Kubeconfig string `json:"kubeconfig"`
	// Namespace takes every copy. Without it, namespaces keep their names.
	Namespace string `json:"namespace,omitempty" needsValue:"true" unless:"namespaces"`
	// Namespaces limits farnode to these, so that a Role in each is enough.
	Namespaces []string `json:"namespaces,omitempty" needsValue:"true" unless:"namespace"`
	// CreateNamespaces makes a missing namespace on demand.
	CreateNamespaces bool `json:"createNamespaces,omitempty"`
	// Finalizer keeps a copy until its end is recorded on the host.
	Finalizer bool `json:"finalizer"`
	// ReadNodes takes the capacity from the remote's nodes, if they may be read.
	ReadNodes bool `json:"readNodes"`
	// Routed says that the host can reach the remote's pod addresses.
	Routed bool `json:"routed,omitempty"`
	// QPS bounds the requests a second, with bursts of twice as many.
	QPS int `json:"qps"`
}

// Scopes returns the namespaces that farnode uses. One empty name means all.
func (r Remote) Scopes() []string {
	if r.Namespace == "" && len(r.Namespaces) > 0 {
		return r.Namespaces
	}
	return []string{r.Namespace}
}

// KubeletAPI is where the host's API server asks for logs, exec and stats.
type KubeletAPI struct {
	// Address defaults to $POD_IP, then to the local address that leads to the host.
	Address string `json:"address,omitempty"`
	// AddressType is the type under which the Node lists it. The default depends on the host's network.
	AddressType corev1.NodeAddressType `json:"addressType,omitempty"`
	Port        int                    `json:"port"`
	// The serving certificate comes from CertFile and KeyFile, is SelfSigned, or else is requested from SignerName.
	CertFile            string          `json:"certFile,omitempty"`
	KeyFile             string          `json:"keyFile,omitempty"`
	SelfSigned          bool            `json:"selfSigned,omitempty"`
	SignerName          string          `json:"signerName,omitempty"`
	CertificateLifetime metav1.Duration `json:"certificateLifetime"`
	// ClientCAFile defaults to the client CA that the host publishes.
	ClientCAFile string `json:"clientCAFile,omitempty"`
}

// Webhook is the optional admission webhook. It is served at the kubelet API's address.
type Webhook struct {
	Enabled bool `json:"enabled,omitempty"`
	Port    int  `json:"port"`
}

// FlyteTasks is the tasks block of Flyte's config. Only its list of plugins is read.
type FlyteTasks struct {
	yamlfile.Open
	TaskPlugins FlyteTaskPlugins `json:"task-plugins"`
}

// FlyteTaskPlugins is the task-plugins block of Flyte's config.
type FlyteTaskPlugins struct {
	yamlfile.Open
	EnabledPlugins []string `json:"enabled-plugins" needsValue:"true"`
}

// Pods stands for plain pods among the plugins of a Route.
const Pods = "pod"

// Route takes the workloads that select no cluster and match all of its fields.
type Route struct {
	// Name lets a later layer of the config change the route.
	Name              string                `json:"name,omitempty"`
	Plugins           []string              `json:"plugins"`
	Namespaces        Patterns              `json:"namespaces,omitempty" needsValue:"true"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty" needsValue:"true"`
	Selector          *metav1.LabelSelector `json:"selector,omitempty" needsValue:"true"`
}

// OnLost is what becomes of a custom resource whose copy is lost.
type OnLost string

// The values of OnLost.
const (
	OnLostFail   OnLost = "Fail"
	OnLostDelete OnLost = "Delete"
)

// Default returns a Config that lacks only NodeName and Remote.Kubeconfig.
func Default() Config {
	return Config{
		APIVersion:     APIVersion,
		Kind:           Kind,
		HandBackAfter:  metav1.Duration{Duration: 30 * time.Second},
		OutageGrace:    metav1.Duration{Duration: time.Hour},
		Host:           Host{EnforceQuota: true, LeaseNamespace: metav1.NamespaceSystem, QPS: 500},
		Remote:         Remote{Finalizer: true, ReadNodes: true, QPS: 500},
		KubeletAPI:     KubeletAPI{Port: 10250},
		Webhook:        Webhook{Port: 9443},
		MetricsAddress: ":8080",
		Network:        Network{Relay: Relay{Replicas: 2}},
		Logs:           defaultLogs(),
		AdmitOnHost:    []string{"inject-flyte-secrets=true"},
		Mappings:       Mappings{DefaultServiceAccount: "default"},
	}
}
