package translate

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// This file holds a pod to the baseline level of the Pod Security Standards. It also judges volume drivers, which that level
// leaves alone: they reach an address or a disk with the rights of the remote's node.

var (
	baselineCapabilities = []string{
		"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
		"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
	}
	baselineSysctls = []string{
		"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
		"net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout",
		"net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_notsent_lowat",
		"net.ipv4.tcp_rmem", "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
	}
	baselineSELinuxTypes = []string{"", "container_t", "container_engine_t", "container_init_t", "container_kvm_t"}
)

func (c *allowCheck) podSpec(where string, spec *corev1.PodSpec) {
	c.need(!spec.HostNetwork || c.allow.HostNamespaces, "hostNamespaces", where, "hostNetwork")
	c.need(!spec.HostPID || c.allow.HostNamespaces, "hostNamespaces", where, "hostPID")
	c.need(!spec.HostIPC || c.allow.HostNamespaces, "hostNamespaces", where, "hostIPC")
	if s := spec.SecurityContext; s != nil {
		c.confinement(where, &corev1.SecurityContext{
			WindowsOptions: s.WindowsOptions, SeccompProfile: s.SeccompProfile,
			AppArmorProfile: s.AppArmorProfile, SELinuxOptions: s.SELinuxOptions,
		})
		for _, sysctl := range s.Sysctls {
			c.sysctl(where, sysctl.Name)
		}
	}
	for _, volume := range spec.Volumes {
		c.volume(where, volume)
	}
	eachContainer(spec, func(container *corev1.Container) { c.container(where, container) })
	for i := range spec.EphemeralContainers {
		c.container(where, (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
	}
}

// podAnnotations finds the older way to choose an AppArmor profile, which kubelets still heed.
func (c *allowCheck) podAnnotations(where string, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		container, isProfile := strings.CutPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
		unconfined := isProfile && annotations[key] == corev1.DeprecatedAppArmorBetaProfileNameUnconfined
		c.privilege(unconfined, where, "the AppArmor profile unconfined for container %q", container)
	}
}

func (c *allowCheck) privilege(asked bool, where, format string, args ...any) {
	c.need(!asked || c.allow.Privileged, "privileged", where, format, args...)
}

func (c *allowCheck) sysctl(where, name string) {
	// A kubelet takes kernel/shm_rmid_forced for kernel.shm_rmid_forced.
	isSafe := func(safe string) bool { return name == safe || name == strings.ReplaceAll(safe, ".", "/") }
	if !c.allow.Privileged && !slices.ContainsFunc(baselineSysctls, isSafe) {
		c.found = append(c.found, violation{what: fmt.Sprintf("the sysctl %q", name), where: where, setting: "privileged", isSysctl: true})
	}
}

func (c *allowCheck) container(where string, container *corev1.Container) {
	// A loose field is wrapped in a container that is named after its place.
	if container.Name != where {
		where = fmt.Sprintf("container %q of %s", container.Name, where)
	}
	if s := container.SecurityContext; s != nil {
		c.confinement(where, s)
		c.capabilities(where, s.Capabilities)
	}
	for _, port := range container.Ports {
		// With hostNetwork, the API server turns every port into a host port.
		mayBind := c.allow.HostPorts || c.allow.HostNamespaces
		c.need(port.HostPort == 0 || mayBind, "hostPorts", where, "the host port %d", port.HostPort)
	}
	for _, host := range hostsThatTheKubeletCalls(container) {
		c.need(host == "" || c.allow.HostNamespaces, "hostNamespaces", where, "a probe or hook that calls %q from the node's network", host)
	}
}

// confinement judges the ways to lift what a runtime puts between a container and its node.
func (c *allowCheck) confinement(where string, s *corev1.SecurityContext) {
	c.privilege(ptr.Deref(s.Privileged, false), where, "privileged mode")
	c.privilege(ptr.Deref(s.ProcMount, "") == corev1.UnmaskedProcMount, where, "the procMount Unmasked")
	if o := s.WindowsOptions; o != nil {
		c.privilege(ptr.Deref(o.HostProcess, false), where, "hostProcess")
	}
	if p := s.SeccompProfile; p != nil {
		c.privilege(p.Type == corev1.SeccompProfileTypeUnconfined, where, "the seccomp profile Unconfined")
	}
	if p := s.AppArmorProfile; p != nil {
		c.privilege(p.Type == corev1.AppArmorProfileTypeUnconfined, where, "the AppArmor profile Unconfined")
	}
	if o := s.SELinuxOptions; o != nil {
		c.privilege(o.User != "" || o.Role != "", where, "an SELinux user or role")
		c.privilege(!slices.Contains(baselineSELinuxTypes, o.Type), where, "the SELinux type %q", o.Type)
	}
}

func (c *allowCheck) capabilities(where string, capabilities *corev1.Capabilities) {
	if capabilities == nil || c.allow.Privileged {
		return
	}
	for _, added := range capabilities.Add {
		// Runtimes take several spellings of one name.
		name := strings.TrimPrefix(strings.ToUpper(string(added)), "CAP_")
		c.need(slices.Contains(baselineCapabilities, name) || c.allow.Capabilities.Match(name), "capabilities", where, "the capability %q", name)
	}
}

func hostsThatTheKubeletCalls(c *corev1.Container) (hosts []string) {
	add := func(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) {
		if get != nil {
			hosts = append(hosts, get.Host)
		}
		if socket != nil {
			hosts = append(hosts, socket.Host)
		}
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
		if probe != nil {
			add(probe.HTTPGet, probe.TCPSocket)
		}
	}
	if c.Lifecycle == nil {
		return hosts
	}
	for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if hook != nil {
			add(hook.HTTPGet, hook.TCPSocket)
		}
	}
	return hosts
}

// ownVolumeTypes hold only the pod's own data, or name objects that are copied or mapped.
var ownVolumeTypes = []string{"configMap", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim", "projected", "secret"}

// volume goes by the fields of the API's type, so that a type of volume that Kubernetes adds is refused until somebody has judged it.
func (c *allowCheck) volume(where string, volume corev1.Volume) {
	for field, value := range reflect.ValueOf(volume.VolumeSource).Fields() {
		if value.IsZero() {
			continue
		}
		volumeType, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if slices.Contains(ownVolumeTypes, volumeType) {
			continue
		}
		switch at := fmt.Sprintf("volume %q of %s", volume.Name, where); volumeType {
		case "hostPath":
			c.hostPath(at, volume.HostPath.Path)
		case "csi":
			c.volumeDriver(at, volume.CSI.Driver)
		default:
			c.volumeDriver(at, volumeType)
		}
	}
}

func (c *allowCheck) hostPath(where, path string) {
	c.need(c.allow.HostPath, "hostPath", where, "the hostPath %q", path)
}

func (c *allowCheck) volumeDriver(where, driver string) {
	c.need(c.allow.VolumeDrivers.Match(driver), "volumeDrivers", where, "the driver %q", driver)
}
