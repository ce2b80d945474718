package config

import (
	"cmp"
	"regexp"
	"slices"
)

// Allow lets workloads reach beyond their own pods on the remote.
type Allow struct {
	HostPath       bool `json:"hostPath,omitempty"`
	HostNamespaces bool `json:"hostNamespaces,omitempty"`
	HostPorts      bool `json:"hostPorts,omitempty"`
	Privileged     bool `json:"privileged,omitempty"`
	// Capabilities may be added to a container, besides those that Pod Security's baseline level permits.
	Capabilities Patterns `json:"capabilities,omitempty"`
	// VolumeDrivers are types of volume, such as nfs, and the drivers of inline CSI volumes.
	VolumeDrivers Patterns `json:"volumeDrivers,omitempty"`
	// ExposedServices leaves the Services and Ingresses that a job asks of its operator as the job writes them.
	ExposedServices bool `json:"exposedServices,omitempty"`
	// OperatorRoles admits, to a shared remote namespace, jobs whose operator grants them rights to all of it.
	OperatorRoles bool `json:"operatorRoles,omitempty"`
	// UnknownFields pass as they are, though their kind's definition does not know them and they look as if they needed translating.
	// Each is a kind and a path without [], such as RayJob.spec.logs.secretName.
	UnknownFields Patterns `json:"unknownFields,omitempty"`
}

// misspeltCapability matches what no capability's name could ever match.
var misspeltCapability = regexp.MustCompile(`^$|^CAP_|[a-z, ]`)

// unknownField matches an entry that can match some field.
var unknownField = regexp.MustCompile(`^[A-Z*][\w*]*\.(spec\b|\*)[^\[\]\\]*$`)

func (a *Allow) check() error {
	errs := []error{
		checkPatterns("allow.capabilities", a.Capabilities...),
		checkPatterns("allow.volumeDrivers", a.VolumeDrivers...),
		require(!slices.Contains(a.VolumeDrivers, "csi"), "allow.volumeDrivers: name the CSI driver itself, such as nfs.csi.k8s.io"),
		require(!slices.Contains(a.VolumeDrivers, "hostPath"), "allow.volumeDrivers: hostPath has a key of its own, allow.hostPath"),
	}
	for _, name := range a.Capabilities {
		errs = append(errs, require(!misspeltCapability.MatchString(name), "allow.capabilities: %q is not a name such as IPC_LOCK", name))
	}
	for _, field := range a.UnknownFields {
		errs = append(errs, require(unknownField.MatchString(field),
			"allow.unknownFields: %q is not a kind and a path without [], such as RayJob.spec.logs.secretName", field))
	}
	return cmp.Or(errs...)
}
