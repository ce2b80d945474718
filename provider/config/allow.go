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
}

// misspeltCapability matches what no capability's name could ever match.
var misspeltCapability = regexp.MustCompile(`^$|^CAP_|[a-z, ]`)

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
	return cmp.Or(errs...)
}
