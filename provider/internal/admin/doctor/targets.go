package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/merge"
)

// anyGroup stands for the group of a kind that several projects define.
const anyGroup = "*"

// The kinds of what a config can name on the remote. No object stands for a scheduler.
var (
	accountKind       = schema.GroupKind{Kind: "ServiceAccount"}
	secretKind        = schema.GroupKind{Kind: "Secret"}
	configMapKind     = schema.GroupKind{Kind: "ConfigMap"}
	claimKind         = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	snapshotKind      = schema.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}
	storageClassKind  = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	priorityClassKind = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	runtimeClassKind  = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	deviceClaimKind   = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	claimTemplateKind = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}
	networkKind       = schema.GroupKind{Group: "k8s.cni.cncf.io", Kind: "NetworkAttachmentDefinition"}
	podGroupKind      = schema.GroupKind{Group: anyGroup, Kind: "PodGroup"}
	queueKind         = schema.GroupKind{Group: anyGroup, Kind: "Queue"}
	schedulerKind     = schema.GroupKind{Kind: "scheduler"}
)

// A target is an object on the remote whose name the config puts into copies.
type target struct {
	kind schema.GroupKind
	name string
	// setting is where the config names it.
	setting string
	// usedBy are the host namespaces whose work gets it. None means all.
	usedBy config.Patterns
	// hostName is the pattern of a mapping. It is empty for any other setting.
	hostName string
}

func (t target) String() string { return fmt.Sprintf("%s %q (%s)", t.kind.Kind, t.name, t.setting) }

// targetsOf leaves out a pattern that keeps names, which could lead to any.
func targetsOf(c *config.Config) (targets []target) {
	m := c.Mappings
	if account := m.DefaultServiceAccount; account != "" && account != defaultAccount {
		targets = append(targets, target{kind: accountKind, name: account, setting: "mappings.defaultServiceAccount"})
	}
	add := func(kind schema.GroupKind, field string, entries ...config.Mapping) {
		for _, entry := range entries {
			t := target{kind: kind, name: ptr.Deref(entry.Remote, entry.Name), setting: "mappings." + field, hostName: entry.Name}
			if entry.Namespace != "" {
				t.usedBy = config.Patterns{entry.Namespace}
			}
			targets = append(targets, t)
		}
	}
	add(accountKind, "serviceAccounts", m.ServiceAccounts...)
	add(secretKind, "secrets", m.Secrets...)
	add(configMapKind, "configMaps", m.ConfigMaps...)
	add(claimKind, "claims", m.Claims...)
	add(storageClassKind, "storageClasses", m.StorageClasses...)
	add(priorityClassKind, "priorityClasses", m.PriorityClasses...)
	add(runtimeClassKind, "runtimeClasses", m.RuntimeClasses...)
	add(deviceClaimKind, "resourceClaims", m.ResourceClaims...)
	add(claimTemplateKind, "resourceClaimTemplates", m.ResourceClaimTemplates...)
	add(podGroupKind, "podGroups", m.PodGroups...)
	add(networkKind, "networks", m.Networks...)
	add(queueKind, "queues", m.Queues...)
	add(schedulerKind, "schedulers", m.Schedulers...)
	for _, o := range m.Objects {
		add(schema.GroupKind{Group: anyGroup, Kind: o.Kind}, "objects", config.Mapping{Namespace: o.Namespace, Name: o.Name, Remote: o.Remote})
	}
	for _, name := range c.Network.Relay.ImagePullSecrets {
		if c.Network.Enabled() {
			targets = append(targets, target{kind: secretKind, name: name, setting: "network.relay.imagePullSecrets"})
		}
	}
	for _, o := range c.Overlays {
		targets = append(targets, overlayTargets(o)...)
	}
	return slices.DeleteFunc(targets, func(t target) bool {
		return t.name == "" || isPattern(t.name) || t.name == corev1.DefaultSchedulerName
	})
}

// namingFields are the ends of the paths at which pods, and the kinds that follow their spelling, name another object.
var namingFields = map[string]schema.GroupKind{
	"serviceAccountName": accountKind, "serviceAccount": accountKind,
	"priorityClassName": priorityClassKind, "runtimeClassName": runtimeClassKind, "schedulerName": schedulerKind,
	"claimName": claimKind, "storageClassName": storageClassKind,
	"resourceClaimName": deviceClaimKind, "resourceClaimTemplateName": claimTemplateKind,
	"imagePullSecrets": secretKind, "imagePullSecrets.name": secretKind,
	"secret.secretName": secretKind, "secret.name": secretKind, "secretRef.name": secretKind, "secretKeyRef.name": secretKind,
	"configMap.name": configMapKind, "configMapRef.name": configMapKind, "configMapKeyRef.name": configMapKind,
}

// freeMaps have keys of the user's own.
var freeMaps = []string{"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes"}

// overlayTargets reads the patch itself, since an overlay may be for a kind or a label that no trial has.
func overlayTargets(o config.Overlay) (targets []target) {
	shape := merge.SchemaOf[corev1.Pod]()
	if o.Target.PodSpecs {
		shape = merge.SchemaOf[corev1.PodSpec]()
	}
	patch, _ := o.Patch.PatchFor(shape) // The config has been checked.
	found := func(kind schema.GroupKind, name string) {
		targets = append(targets, target{kind: kind, name: name, setting: fmt.Sprintf("overlay %q", o.Name), usedBy: o.Target.Namespaces})
	}
	operations, isList := patch.([]any)
	if !isList {
		findNames(nil, patch, found)
	}
	for _, item := range operations {
		operation, _ := item.(map[string]any)
		if path, _ := operation["path"].(string); operation["op"] == "add" || operation["op"] == "replace" {
			isIndex := func(step string) bool { return strings.Trim(step, "-0123456789") == "" }
			findNames(slices.DeleteFunc(strings.Split(path, "/"), isIndex), operation["value"], found)
		}
	}
	return targets
}

// findNames takes the keys that lead to a part of a patch.
func findNames(path []string, value any, found func(kind schema.GroupKind, name string)) {
	if slices.ContainsFunc(path, func(key string) bool { return slices.Contains(freeMaps, key) }) {
		return
	}
	switch value := value.(type) {
	case string:
		last := func(count int) schema.GroupKind {
			return namingFields[strings.Join(path[max(0, len(path)-count):], ".")]
		}
		if kind := cmp.Or(last(2), last(1)); !kind.Empty() {
			found(kind, value)
		}
	case []any:
		for _, item := range value {
			findNames(path, item, found)
		}
	case map[string]any:
		if value["optional"] == true || value[merge.Directive] == "delete" {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			findNames(append(slices.Clip(path), key), value[key], found)
		}
	}
}
