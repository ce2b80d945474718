package doctor

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Probe is a real pod on the node.
type Probe struct {
	Namespace, Image string
	// Addresses are host:port, and are dialled from the pod.
	Addresses []string
	Wait      time.Duration
}

// ParseAddress takes host:port or an HTTP URL, and returns host:port.
func ParseAddress(text string) (string, error) {
	host, port := splitAddress(text)
	number, _ := strconv.Atoi(port)
	if !isHost(host) || validation.IsValidPortNum(number) != nil {
		return "", fmt.Errorf("%q is not HOST:PORT or a URL", text)
	}
	return net.JoinHostPort(host, port), nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// splitAddress returns empty strings for what it cannot read.
func splitAddress(text string) (host, port string) {
	if u, err := url.Parse(text); err == nil && strings.Contains(text, "://") {
		return u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])
	}
	host, port, _ = net.SplitHostPort(text)
	return host, port
}

func isHost(host string) bool {
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	return net.ParseIP(host) != nil || len(validation.IsDNS1123Subdomain(name)) == 0
}

const probeContainer = "probe"

// probeScript gets the addresses as arguments, so that they stay text, and the config's rewrites apply to them as to a job's.
const (
	probeHello  = "the probe ran"
	probeScript = `echo ` + probeHello + `; n=0
for address; do
  host=${address%:*}; host=${host#[}; host=${host%]}; port=${address##*:}
  # Some builds of busybox have no -z.
  if { nc -z -w 5 "$host" "$port" || nc -w 5 "$host" "$port" -e true; } </dev/null >/dev/null 2>&1; then echo "reached $n"; fi
  n=$((n + 1))
done`
)

// pod meets Pod Security's restricted level. services are the addresses to try through the tunnel.
func (p *Probe) pod(node string, services []string) *corev1.Pod {
	script := probeScript
	var env []corev1.EnvVar
	if len(services) > 0 {
		script += tunnelScript
		env = []corev1.EnvVar{{Name: servicesVariable, Value: strings.Join(services, " ")}}
	}
	container := corev1.Container{
		Name:    probeContainer,
		Image:   p.Image,
		Command: []string{"sh", "-c", script, "probe"},
		Env:     env,
		Args:    p.Addresses,
		// A quota takes no pod without these.
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("100m"),
			corev1.ResourceMemory: resource.MustParse("32Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	metadata := metav1.ObjectMeta{
		Namespace: p.Namespace, GenerateName: "farnode-probe-", Labels: marks.MeshOptOutLabels(), Annotations: marks.MeshOptOutAnnotations(),
	}
	// The image's user may be root, and OpenShift, on either side, refuses one that it has not picked itself.
	metadata.Annotations[marks.AnyUserAnnotation] = "true"
	return &corev1.Pod{ObjectMeta: metadata, Spec: corev1.PodSpec{
		NodeSelector:                  map[string]string{marks.ClusterLabel: node},
		RestartPolicy:                 corev1.RestartPolicyNever,
		AutomountServiceAccountToken:  new(false),
		TerminationGracePeriodSeconds: new(int64(1)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{container},
	}}
}
