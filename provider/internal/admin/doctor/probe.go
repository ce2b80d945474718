package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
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
	host, port, err := net.SplitHostPort(text)
	if u, urlErr := url.Parse(text); urlErr == nil && strings.Contains(text, "://") {
		host, port, err = u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), nil
	}
	number, _ := strconv.Atoi(port)
	if err != nil || validation.IsValidPortNum(number) != nil ||
		net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(strings.TrimSuffix(strings.ToLower(host), "."))) > 0 {
		return "", fmt.Errorf("%q is not HOST:PORT or a URL", text)
	}
	return net.JoinHostPort(host, port), nil
}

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

func (p *Probe) pod(node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, GenerateName: "farnode-probe-"}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{marks.ClusterLabel: node}, RestartPolicy: corev1.RestartPolicyNever,
		AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "probe", Image: p.Image, Command: []string{"sh", "-c", probeScript, "probe"}, Args: p.Addresses,
			// A quota takes no pod without these.
			Resources:       corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: probeCPU, corev1.ResourceMemory: probeMemory}},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
	}}
}

var probeCPU, probeMemory = resource.MustParse("100m"), resource.MustParse("32Mi")

func (d *Doctor) probe(ctx context.Context) {
	c, began, pods := d.check("probe pod"), time.Now(), d.Host.Core.CoreV1().Pods(d.Probe.Namespace)
	pod, err := pods.Create(ctx, d.Probe.pod(d.Owner.Node), metav1.CreateOptions{})
	if err != nil {
		c.fail("the host refuses it: "+err.Error(), "choose a namespace that you may use with --probe-namespace")
		return
	}
	defer func(created *corev1.Pod) {
		if err := d.Host.Pods().Delete(context.WithoutCancel(ctx), created, nil); err != nil {
			c.warn("it could not be deleted: "+err.Error(), fmt.Sprintf("kubectl -n %s delete pod %s", created.Namespace, created.Name))
		}
	}(pod)
	// If the time runs out, the pod as it last was says why.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, d.Probe.Wait, true, func(ctx context.Context) (bool, error) {
		if now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			pod = now
		}
		return kinds.PodOutcome(pod) != kinds.Unfinished, nil
	})
	if pod.Status.Phase != corev1.PodSucceeded {
		c.fail(fmt.Sprintf("it is %s after %s: %s", pod.Status.Phase, time.Since(began).Round(time.Second), d.whyNot(ctx, pod)),
			"do what that says; --probe-image names another image with sh and nc, and --probe-namespace another namespace")
		return
	}
	c.ok("it ran on the remote in %s", time.Since(began).Round(100*time.Millisecond))
	logs, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: "probe"}).DoRaw(ctx)
	lines := strings.Split(string(logs), "\n")
	if !slices.Contains(lines, probeHello) {
		d.check("probe logs").fail(fmt.Sprintf("they do not come through the host's API server: %v %s", err, logs), "mend the certificate check, or the remote's right to pods/log")
		return
	}
	d.check("probe logs").ok("they come through the host's API server")
	for i, address := range d.Probe.Addresses {
		if c := d.check("probe reach"); slices.Contains(lines, "reached "+strconv.Itoa(i)) {
			c.ok("the pod reaches %s", address)
		} else {
			c.fail("the pod does not reach "+address, "open it to the remote's pods, or give them another address for it with rewrites.addresses in farnode's config")
		}
	}
}

func (d *Doctor) whyNot(ctx context.Context, pod *corev1.Pod) string {
	fresh := inventory.New(d.Host)
	work, err := fresh.Of(ctx, &d.Config, nil)
	found := slices.DeleteFunc(work.Workloads, func(w inventory.Workload) bool { return w.Pod.UID != pod.UID })
	if err = cmp.Or(err, fresh.Explain(ctx, found)); err != nil || len(found) == 0 {
		return fmt.Sprintf("why is not known: %v", cmp.Or(err, errors.New("it has gone")))
	}
	return strings.TrimSuffix(found[0].Reason+": "+found[0].Message, ": ")
}
