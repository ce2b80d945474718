package translate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// A sidecar from the host's mesh waits for the host's control plane, and holds the pod's own containers back until then.
// Where the pod only happens to be in a meshed namespace, the injection is undone. Where it relies on the mesh, it is refused.

type mesh struct {
	name string
	// mark is the annotation or label that the injector leaves.
	mark   string
	optOut string
	// undo says why the pod cannot do without the mesh, or takes the injection out. It is nil if that cannot be done exactly.
	undo func(*corev1.Pod) error
}

const (
	istioStatus    = "sidecar.istio.io/status"
	linkerdVersion = "linkerd.io/proxy-version"
)

var meshes = []mesh{
	{"Istio", istioStatus, `the label sidecar.istio.io/inject: "false"`, undoIstio},
	{"Linkerd", linkerdVersion, "the annotation linkerd.io/inject: disabled", undoLinkerd},
	{"Kuma", "kuma.io/sidecar-injected", "the label kuma.io/sidecar-injection: disabled", nil},
	{"Consul", "consul.hashicorp.com/connect-inject-status", `the annotation consul.hashicorp.com/connect-inject: "false"`, nil},
	{"Dapr", "dapr.io/sidecar-injected", `the annotation dapr.io/enabled: "false"`, nil},
}

func (m mesh) injected(pod *corev1.Pod) bool {
	return pod.Annotations[m.mark] != "" || pod.Labels[m.mark] != ""
}

// MeshOf names the mesh that has given a host pod a sidecar, and what would keep it from that. Both are empty if none has.
func MeshOf(host *corev1.Pod) (name, optOut string) {
	for _, m := range meshes {
		if m.injected(host) {
			return m.name, m.optOut
		}
	}
	return "", ""
}

// leaveMesh refuses any meshed pod if routed is set, since the host pod then has the address of its copy.
func (s *submission) leaveMesh(remote string, routed bool) {
	for _, m := range meshes {
		if !m.injected(s.pod) {
			continue
		}
		undone, why := s.pod.DeepCopy(), errors.New("farnode cannot take it out again")
		if m.undo != nil {
			why = m.undo(undone)
		}
		if why != nil {
			s.refuse(fault.Refuse("the sidecar that the host's %s added would not start on remote %q, and %v; "+
				"give the pod %s to run it without", m.name, remote, why, m.optOut))
			continue
		}
		if routed {
			s.refuse(fault.Refuse("the sidecar that the host's %s added would not start on remote %q, and with remote.routed "+
				"the host's Services would reach the pod past the mesh's encryption and policies; give the pod %s to run it without",
				m.name, remote, m.optOut))
		}
		// A copy that runs already takes its changes from this, refused or not.
		s.pod = undone
		s.note("it runs without the sidecar of the host's %s, so that mesh neither encrypts nor authorizes its traffic", m.name)
	}
}

// callsProxy matches a script that waits for the proxy of Istio or Linkerd, or tells it to quit.
var callsProxy = regexp.MustCompile(`(localhost|127\.0\.0\.1):(15000|15020|15021|4191)\b|linkerd-await`)

// sidecars are the parts of a pod that an injector has added. Its JSON is that of Istio's status annotation.
// The pull secrets that this lists as well stay, since the pod may have named the same ones.
type sidecars struct {
	InitContainers []string `json:"initContainers"`
	Containers     []string `json:"containers"`
	Volumes        []string `json:"volumes"`
}

// removeFrom says why not if what is left needs the sidecars. network ends the name of the mesh's own Multus network.
func (s sidecars) removeFrom(pod *corev1.Pod, network string) (why error) {
	spec := &pod.Spec
	isSidecar := func(c corev1.Container) bool {
		return slices.Contains(s.InitContainers, c.Name) || slices.Contains(s.Containers, c.Name)
	}
	spec.InitContainers, spec.Containers = slices.DeleteFunc(spec.InitContainers, isSidecar), slices.DeleteFunc(spec.Containers, isSidecar)
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return slices.Contains(s.Volumes, v.Name) })
	for _, name := range slices.Concat(s.InitContainers, s.Containers) {
		// The API refuses a profile for a container that is not there.
		delete(pod.Annotations, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+name)
	}
	if len(spec.Containers) == 0 {
		return errors.New("the pod has no other container")
	}
	eachContainer(spec, func(c *corev1.Container) {
		mountsTheirs := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return slices.Contains(s.Volumes, m.Name) })
		if mountsTheirs || callsProxy.MatchString(c.String()) {
			why = fmt.Errorf("container %q uses it", c.Name)
		}
	})
	// A list that cannot be read gets the pod refused when its networks are mapped.
	others, err := editNetworks(pod.Annotations[multusNetworks], func(name string) string {
		if strings.HasSuffix(name, network) {
			return ""
		}
		return name
	})
	if err == nil {
		setOrDeleteEntry(pod.Annotations, multusNetworks, others)
	}
	return why
}

func undoLinkerd(pod *corev1.Pod) error {
	if pod.Annotations["linkerd.io/inject"] == "ingress" {
		return errors.New("the pod asks for it as an ingress")
	}
	const policy = "config.linkerd.io/default-inbound-policy"
	if !slices.Contains([]string{"", "all-unauthenticated", "audit"}, pod.Annotations[policy]) {
		return fmt.Errorf("%s has it guard the pod's ports", policy)
	}
	// A Linkerd on the remote would take these for signs of its own proxy. linkerd.io/inject stays, to ask for one.
	for _, key := range []string{linkerdVersion, "linkerd.io/created-by", "linkerd.io/identity-mode", "linkerd.io/trust-root-sha256"} {
		delete(pod.Annotations, key)
	}
	delete(pod.Labels, "linkerd.io/control-plane-ns")
	return sidecars{
		Containers: []string{"linkerd-proxy", "linkerd-init", "linkerd-network-validator", "linkerd-debug"},
		Volumes:    []string{"linkerd-identity-end-entity", "linkerd-identity-token", "linkerd-proxy-init-xtables-lock", "linkerd-podinfo"},
	}.removeFrom(pod, "linkerd-cni")
}
